//! The config's TOML, and errors that name its lines.

use super::{
    BackendEntry, Config, DeviceChoice, Isolation, NatsConfig, Route, ServiceConfig, Size, SynthesisConfig,
};
use crate::{KeyFiles, Program};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::time::Duration;
use toml::{Spanned, Value};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    backends: BTreeMap<Spanned<String>, Backend>,
    #[serde(default)]
    keys: BTreeMap<Spanned<String>, KeyFiles>,
    #[serde(default)]
    routes: Vec<Route>,
    service: Option<Spanned<ServiceConfig>>,
    nats: Option<Spanned<NatsConfig>>,
    #[serde(default)]
    synthesis: SynthesisConfig,
    worker: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `library`")]
struct Backend {
    library: PathBuf,
    sha256: Option<Spanned<String>>,
    #[serde(default)]
    devices: Vec<Spanned<DeviceChoice>>,
    #[serde(default)]
    spread: bool,
    key_memory: Option<Size>,
    threads: Option<NonZero<u16>>,
    isolation: Option<Spanned<Isolation>>,
    load_timeout_ms: Option<NonZero<u64>>,
    prove_timeout_ms: Option<NonZero<u64>>,
    #[serde(default)]
    options: toml::Table,
}

/// What serde calls the numbers in a config, and what people do.
const NUMBER_TYPES: [(&str, &str); 7] = [
    ("u16", "a whole number up to 65535"),
    ("f64", "a number such as 0.1"),
    ("a nonzero u32", "a whole number from 1 to 4294967295"),
    ("a nonzero u16", "a whole number from 1 to 65535"),
    ("a nonzero u64", "a whole number above 0"),
    ("u32", "a whole number"),
    ("usize", "a whole number"),
];

/// A mistake, and the byte of the text where it is.
struct Mistake(usize, String);

fn mistake<T>(at: &Spanned<T>, message: String) -> Result<(), Mistake> {
    Err(Mistake(at.span().start, message))
}

pub(super) fn parse(text: &str, folder: &Path, program: &Program) -> Result<Config, String> {
    let syntax =
        |error: toml::de::Error| Mistake(error.span().map_or(0, |span| span.start), error.message().into());
    let config =
        toml::from_str(text).map_err(syntax).and_then(|file: File| file.into_config(folder, program));
    config.map_err(|mistake| mistake.explain(text))
}

impl Mistake {
    fn explain(self, text: &str) -> String {
        let Self(offset, message) = self;
        let index = text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
        let mut message = message.replace(char::is_control, " ");
        for (rust, plain) in NUMBER_TYPES {
            message = message.replace(&format!("expected {rust}"), &format!("expected {plain}"));
        }
        // Text that is pasted from a web page or a word processor has these, and they pass for ASCII.
        let passes_for_ascii = |c: &char| !c.is_ascii() && c.is_whitespace() || "‘’“”\u{200b}".contains(*c);
        if let Some(found) = text.lines().nth(index).and_then(|line| line.chars().find(passes_for_ascii)) {
            message += &format!(" (the line has U+{:04X}: retype its spaces and quotes)", u32::from(found));
        }
        format!("line {}: {message}", index + 1)
    }
}

impl File {
    fn into_config(self, folder: &Path, program: &Program) -> Result<Config, Mistake> {
        self.backends.keys().chain(self.keys.keys()).try_for_each(check_name)?;
        let worker = self.worker.map(|path| folder.join(path));
        let best = Isolation::best(worker.as_deref(), program);
        self.backends.values().try_for_each(|backend| backend.check(best))?;
        let entry = |(name, backend): (String, Backend)| BackendEntry {
            worker: worker.clone(),
            ..backend.into_entry(name, folder, best)
        };
        let backends = in_file_order(self.backends).map(entry).collect();
        let synthesis =
            SynthesisConfig { cache: self.synthesis.cache.map(|path| folder.join(path)), ..self.synthesis };
        let keys = in_file_order(self.keys).map(|(name, files)| KeyFiles {
            name: Some(name),
            key: folder.join(files.key),
            r1cs: files.r1cs.map(|path| folder.join(path)),
            verifying_key: files.verifying_key.map(|path| folder.join(path)),
        });
        let service =
            self.service.as_ref().map(|table| locate(table.get_ref().clone(), folder)).unwrap_or_default();
        let settle = |table: Spanned<NatsConfig>| {
            let at = table.span().start;
            table.into_inner().settle(folder).map_err(|rule| Mistake(at, rule.into()))
        };
        let nats = self.nats.map(settle).transpose()?;
        let mut config =
            Config { backends, keys: keys.collect(), routes: self.routes, service, nats, synthesis, worker };
        config.default_to_stock(program);
        config.routes.iter().try_for_each(|route| check_route(route, &config))?;
        let unknown = config.service.preload.iter().find(|name| !has_key(&config, name));
        if let Some((table, name)) = self.service.as_ref().zip(unknown) {
            mistake(table, format!("`preload` names {name:?}, and no key is named so"))?;
        }
        Ok(config)
    }
}

/// Takes the table's paths from the config's folder.
fn locate(mut service: ServiceConfig, folder: &Path) -> ServiceConfig {
    service.token_file = service.token_file.map(|path| folder.join(path));
    if let Some(path) = service.listen.strip_prefix("unix:") {
        service.listen = format!("unix:{}", folder.join(path).display());
    }
    service
}

fn has_key(config: &Config, name: &str) -> bool {
    config.keys.iter().any(|key| key.name.as_deref() == Some(name))
}

fn in_file_order<T>(table: BTreeMap<Spanned<String>, T>) -> impl Iterator<Item = (String, T)> {
    let mut entries: Vec<_> = table.into_iter().collect();
    entries.sort_by_key(|(name, _)| name.span().start);
    entries.into_iter().map(|(name, entry)| (name.into_inner(), entry))
}

/// Names reach logs, URLs and lists with commas, so they keep to characters that are safe in all.
fn check_name(name: &Spanned<String>) -> Result<(), Mistake> {
    let text = name.get_ref();
    if text.is_empty() || !text.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c)) {
        return mistake(name, format!("the name {text:?} must be made of letters, digits, `-`, `_` and `.`"));
    }
    Ok(())
}

fn check_route(route: &Route, config: &Config) -> Result<(), Mistake> {
    let names = route.backends.get_ref();
    if names.is_empty() {
        return mistake(&route.backends, "a route needs at least one backend".into());
    }
    if let Some(share) = route.candidate.as_ref().map(|candidate| &candidate.share)
        && !(0.0..=1.0).contains(share.get_ref())
    {
        return mistake(share, "a share is a number from 0 to 1".into());
    }
    let names: Vec<_> =
        names.iter().chain(route.candidate.iter().map(|candidate| &candidate.backend)).collect();
    for (index, name) in names.iter().enumerate() {
        if !config.backends.iter().any(|backend| backend.name == *name.get_ref()) {
            return mistake(name, format!("no backend is named {:?}", name.get_ref()));
        }
        if names[..index].contains(name) {
            return mistake(name, format!("the route names backend {:?} twice", name.get_ref()));
        }
    }
    for name in route.keys.iter().flatten() {
        if !has_key(config, name.get_ref()) {
            return mistake(name, format!("no key is named {:?}", name.get_ref()));
        }
    }
    match (&route.min_constraints, route.max_constraints) {
        (Some(least), Some(most)) if *least.get_ref() > most => {
            mistake(least, "min_constraints is more than max_constraints".into())
        }
        _ => Ok(()),
    }
}

impl Backend {
    fn check(&self, best: Isolation) -> Result<(), Mistake> {
        if let Some(asked) = self
            .isolation
            .as_ref()
            .filter(|asked| *asked.get_ref() == Isolation::Process && best == Isolation::None)
        {
            let cure =
                "call `proofrack::enable_workers()` first in `main`, or set `worker` to a proofrack binary";
            return mistake(asked, format!("this program has no worker process: {cure}"));
        }
        let is_digest = |text: &str| text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        if let Some(pin) = self.sha256.as_ref().filter(|pin| !is_digest(pin.get_ref().trim())) {
            return mistake(pin, "`sha256` must be 64 hexadecimal digits, as sha256sum prints them".into());
        }
        let repeated =
            self.devices.iter().enumerate().find(|(index, device)| self.devices[..*index].contains(device));
        repeated.map_or(Ok(()), |(_, device)| mistake(device, "`devices` names this device twice".into()))
    }

    fn into_entry(self, name: String, folder: &Path, best: Isolation) -> BackendEntry {
        let duration = |ms: NonZero<u64>| Duration::from_millis(ms.get());
        let text = |value| match value {
            Value::String(text) => text,
            other => other.to_string(),
        };
        BackendEntry {
            name,
            library: self.library,
            folder: Some(folder.into()),
            isolation: self.isolation.map_or(best, Spanned::into_inner),
            worker: None,
            sha256: self.sha256.map(|pin| pin.get_ref().trim().to_ascii_lowercase()),
            devices: self.devices.into_iter().map(Spanned::into_inner).collect(),
            spread: self.spread,
            key_memory: self.key_memory.map(|size| size.0),
            threads: self.threads.map(|threads| threads.get().into()),
            options: self.options.into_iter().map(|(name, value)| (name, text(value))).collect(),
            load_timeout: self.load_timeout_ms.map(duration),
            prove_timeout: self.prove_timeout_ms.map(duration),
        }
    }
}
