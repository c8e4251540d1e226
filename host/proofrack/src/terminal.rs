//! Standard error: log lines, and the progress bar below them.

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use log::{Level, LevelFilter};
use proofrack_engine::Stage;
use std::io::{self, Write};
use std::sync::LazyLock;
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
    env_logger::Builder::new()
        .filter_level(level)
        .parse_default_env()
        .format(|out, record| match record.level() {
            Level::Warn => writeln!(out, "warning: {}", record.args()),
            level => writeln!(out, "{}: {}", level.as_str().to_lowercase(), record.args()),
        })
        .target(env_logger::Target::Pipe(Box::new(AboveBars)))
        .init();
}

/// One line that says what is going on. It is erased when dropped.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn new(quiet: bool) -> Self {
        if quiet || BARS.is_hidden() {
            return Self(ProgressBar::hidden());
        }
        let bar = BARS.add(ProgressBar::new(100));
        bar.enable_steady_tick(Duration::from_millis(100));
        Self(bar)
    }

    pub fn say(&self, message: impl Into<String>) {
        self.show("{spinner} {msg} ({elapsed})", message.into());
    }

    pub fn stage(&self, backend: &str, stage: Stage) {
        match stage {
            Stage::Waiting => self.say(format!("{backend}: starting")),
            Stage::LoadingKey { percent } => {
                self.0.set_position(percent.into());
                self.show(
                    "{spinner} {msg} {bar:30} {pos}% ({elapsed})",
                    format!("{backend}: loading the key"),
                );
            }
            Stage::Proving => self.say(format!("{backend}: proving")),
            Stage::Diagnosing => self.say("the proof did not verify: checking the witness"),
        }
    }

    fn show(&self, template: &str, message: String) {
        self.0.set_style(ProgressStyle::with_template(template).expect("the templates are well formed"));
        self.0.set_message(message);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
