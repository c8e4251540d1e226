//! Standard error: log lines, and the progress bar below them.

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use log::{Level, LevelFilter};
use proofrack_engine::Event;
use std::io::{self, Write};
use std::sync::LazyLock;
use std::thread;
use std::time::Duration;

/// It draws only when standard error is a terminal.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

struct AboveBars;

impl Write for AboveBars {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        BARS.suspend(|| io::stderr().write_all(bytes)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// `RUST_LOG` overrides the level.
pub fn start_logging(level: LevelFilter) {
    // A service accounts for its jobs and its swaps, unless it is to be quiet.
    let service_level = if level == LevelFilter::Warn { LevelFilter::Info } else { level };
    env_logger::Builder::new()
        .filter_level(level)
        .filter_module("proofrack_service", service_level)
        .parse_default_env()
        .format(|out, record| match record.level() {
            Level::Warn => writeln!(out, "warning: {}", record.args()),
            level => writeln!(out, "{}: {}", level.as_str().to_lowercase(), record.args()),
        })
        .target(env_logger::Target::Pipe(Box::new(AboveBars)))
        .init();
}

/// One line that says what is going on. It is erased when dropped.
pub struct Progress {
    bar: ProgressBar,
    quiet: bool,
}

impl Progress {
    pub fn new(quiet: bool) -> Self {
        if quiet || BARS.is_hidden() {
            return Self { bar: ProgressBar::hidden(), quiet };
        }
        let bar = BARS.add(ProgressBar::new(100).with_style(ProgressStyle::default_spinner()));
        // indicatif's own ticker panics when it gets no thread. Without this one, only a new message redraws.
        let ticking = bar.downgrade();
        let _ = thread::Builder::new().name("progress".into()).spawn(move || {
            while ticking.upgrade().filter(|bar| !bar.is_finished()).map(|bar| bar.tick()).is_some() {
                thread::sleep(Duration::from_millis(100));
            }
        });
        Self { bar, quiet }
    }

    /// Starts all that it says with a label, for when there are several.
    #[cfg_attr(not(feature = "filecoin"), allow(dead_code))]
    pub fn labelled(self, label: String) -> Self {
        self.bar.set_prefix(label);
        self.say("waiting");
        self
    }

    /// As [`Progress::say`], or with no terminal as a line of its own: a step of a long job.
    pub fn announce(&self, message: &str) {
        if BARS.is_hidden() && !self.quiet {
            // The job goes on just as well when nobody reads this.
            let _ = writeln!(io::stderr(), "{}{message}", self.bar.prefix());
        }
        self.say(message);
    }

    pub fn say(&self, message: impl Into<String>) {
        self.show("{spinner} {prefix}{msg} ({elapsed})", message.into());
    }

    pub fn show_event(&self, event: Event<'_>) {
        match event {
            Event::Recording => self.announce("recording the circuit"),
            Event::Synthesizing => self.announce("computing the witness"),
            Event::Waiting(backend) => self.say(format!("{backend}: starting")),
            Event::LoadingKey(backend, percent) => {
                self.bar.set_position(percent.into());
                self.show(
                    "{spinner} {prefix}{msg} {bar:30} {pos}% ({elapsed})",
                    format!("{backend}: loading the key"),
                );
            }
            Event::Proving(backend) => self.say(format!("{backend}: proving")),
            Event::Diagnosing => self.say("the proof did not verify: checking the witness"),
            // A job of one part ends with the command's own summary.
            Event::Proved if !self.bar.prefix().is_empty() => self.announce("proved and verified"),
            Event::Proved | Event::AttemptFailed(_) => {}
        }
    }

    fn show(&self, template: &str, message: String) {
        self.bar.set_style(ProgressStyle::with_template(template).expect("the templates are well formed"));
        self.bar.set_message(message);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
