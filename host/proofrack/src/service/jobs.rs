//! `proofrack submit` and `proofrack fetch`.

use super::remote::{Peer, Remote};
use crate::args::{Args, PriorityName};
use crate::exit::{Code, Outcome, Stop};
use crate::outputs;
use crate::terminal::Progress;
use proofrack_engine::Config;
use proofrack_formats::{Output, Source, Wtns};
use proofrack_service::{JobReport, Order};
use serde_json::json;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Submit {
    /// The name of a key in the service's config. For a farm, a key of that name in --config stands for its content
    #[arg(long, value_name = "NAME")]
    key: String,

    /// The witness (.wtns)
    #[arg(long, value_name = "FILE")]
    witness: PathBuf,

    /// Where to write the proof, as `prove` does
    #[arg(long, value_name = "FILE", required_unless_present = "detach")]
    proof: Option<PathBuf>,

    /// Where to write the public inputs, as JSON
    #[arg(long, value_name = "FILE")]
    public: Option<PathBuf>,

    /// Print the job's id for `fetch`, and do not wait
    #[arg(long, conflicts_with_all = ["proof", "public"])]
    detach: bool,

    #[command(flatten)]
    terms: Terms,

    #[command(flatten)]
    remote: Remote,
}

/// What any job that is submitted may ask for.
#[derive(clap::Args)]
pub struct Terms {
    /// Use this backend, and do not fall back
    #[arg(long, value_name = "NAME")]
    backend: Option<String>,

    /// How urgent the job is
    #[arg(long, default_value = "normal")]
    priority: PriorityName,

    /// Give the job up if it has no proof after this long
    #[arg(long, value_name = "MS")]
    deadline_ms: Option<u32>,

    /// A name for the job, with which submitting it again gives the same result
    #[arg(long, value_name = "NAME")]
    pub idempotency_key: Option<String>,
}

impl Terms {
    pub fn order(&self, key: &str) -> Order {
        let (priority, backend) = (self.priority.into(), self.backend.clone());
        Order { key: key.into(), priority, backend, deadline_ms: self.deadline_ms }
    }
}

#[derive(clap::Args)]
pub struct Fetch {
    /// What `submit --detach` printed
    id: String,

    /// Where to write the proof, as `prove` does
    #[arg(long, value_name = "FILE")]
    proof: PathBuf,

    /// Where to write the public inputs, as JSON
    #[arg(long, value_name = "FILE")]
    public: Option<PathBuf>,

    #[command(flatten)]
    remote: Remote,
}

pub fn submit(args: &Submit, config: &Config, global: &Args) -> Result<Outcome, Stop> {
    let progress = Progress::new(global.quiet);
    let wtns = Wtns::open(Source::open(&args.witness)?)?;
    let inputs = [&args.witness].into_iter().chain(&global.config).chain(args.remote.token_file());
    outputs::check(args.proof.iter().chain(&args.public), inputs)?;
    let order = args.terms.order(&args.key);
    progress.say("waiting for the job");
    let (witness, idempotency_key) = (wtns.read()?, args.terms.idempotency_key.as_deref());
    let job = match args.remote.peer(config)? {
        Peer::Service(client) => client.submit(&order, &witness, idempotency_key, !args.detach)?,
        Peer::Farm(client) => {
            let own_key = config.keys().iter().find(|files| files.name.as_ref() == Some(&args.key));
            let digest = own_key.map(|files| files.open().map(|key| key.digest())).transpose()?;
            client.submit(&order, digest, &witness, idempotency_key, !args.detach)?
        }
    };
    deliver_or_detach(job, args.proof.as_deref(), args.public.as_deref())
}

/// Writes the proof of a job that has ended, or with no path for that, tells the job's id.
pub fn deliver_or_detach(
    job: JobReport,
    proof: Option<&Path>,
    public: Option<&Path>,
) -> Result<Outcome, Stop> {
    match proof {
        Some(proof) => deliver(job, proof, public),
        None => Ok(Outcome { code: Code::Success, json: json!(job), lines: vec![job.id] }),
    }
}

pub fn fetch(args: &Fetch, config: &Config, global: &Args) -> Result<Outcome, Stop> {
    let progress = Progress::new(global.quiet);
    outputs::check(
        [&args.proof].into_iter().chain(&args.public),
        global.config.iter().chain(args.remote.token_file()),
    )?;
    progress.say("waiting for the job");
    let job = match args.remote.peer(config)? {
        Peer::Service(client) => client.fetch(&args.id)?,
        Peer::Farm(client) => client.fetch(&args.id)?,
    };
    deliver(job, &args.proof, args.public.as_deref())
}

fn deliver(job: JobReport, proof: &Path, public: Option<&Path>) -> Result<Outcome, Stop> {
    if let Some(problem) = job.error {
        return Err(Stop::remote(problem, job.attempts));
    }
    let (Some(bytes), Some(backend)) = (job.proof_bytes(), &job.backend) else {
        return Err(Stop::no_backend("the service's reply has no proof"));
    };
    if job.progress.is_some() {
        outputs::check_sector(proof, public)?;
    }
    let output =
        if outputs::is_json(proof) { Output::json(proof, &job.proof) } else { Output::bytes(proof, bytes) };
    // The proof comes last, so that whoever waits for it finds the public inputs there too.
    let public = public.map(|path| Output::json(path, &job.public_inputs));
    Output::write_all(&public.into_iter().chain([output]).collect::<Vec<_>>())?;

    let passed_over =
        job.attempts.iter().map(|attempt| format!("passed over {}: {}", attempt.backend, attempt.fault));
    let total_ms = job.total_ms.unwrap_or_default();
    let node = job.node.as_ref().map(|node| format!(" on {node}")).unwrap_or_default();
    let summary = format!("proved by {backend}{node} and verified in {total_ms:.0} ms: {}", proof.display());
    Ok(Outcome { code: Code::Success, lines: passed_over.chain([summary]).collect(), json: json!(job) })
}
