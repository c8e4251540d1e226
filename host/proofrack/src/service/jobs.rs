//! `proofrack submit` and `proofrack fetch`.

use super::remote::{Peer, Remote};
use crate::Context;
use crate::args::priority;
use crate::exit::{Code, Outcome, passed_over};
use crate::outputs;
use proofrack_engine::{Error, Priority, Result};
use proofrack_formats::{Output, Source, Wtns};
use proofrack_service::{JobReport, Submission};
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
    request: RequestArgs,

    #[command(flatten)]
    remote: Remote,
}

/// What any job that is submitted may ask for.
#[derive(clap::Args)]
pub struct RequestArgs {
    /// Use this backend, and do not fall back
    #[arg(long, value_name = "NAME")]
    backend: Option<String>,

    /// How urgent the job is
    #[arg(long, default_value = "normal", value_parser = priority())]
    priority: Priority,

    /// Give the job up if it has no proof after this long
    #[arg(long, value_name = "MS")]
    deadline_ms: Option<u32>,

    /// A name for the job, with which submitting it again gives the same result
    #[arg(long, value_name = "NAME")]
    idempotency_key: Option<String>,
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

pub fn submit(args: &Submit, context: &Context) -> Result<Outcome> {
    let progress = context.progress();
    let wtns = Wtns::open(Source::open(&args.witness)?)?;
    let inputs = [&args.witness].into_iter().chain(&context.args.config).chain(args.remote.token_file());
    outputs::check(args.proof.iter().chain(&args.public), inputs)?;
    progress.say("waiting for the job");
    let input = wtns.read()?.to_message();
    submit_to(
        &args.remote.peer(context)?,
        Submission { key: args.key.clone(), ..Submission::default() },
        input,
        &args.request,
        [&args.proof, &args.public],
        context,
    )
}

/// Sends a job and writes its proof and public inputs. With no path for the proof, it only tells the job's id.
///
/// `submission` says what the input is, and `request` gives the rest of its fields.
pub fn submit_to(
    peer: &Peer,
    submission: Submission,
    bytes: Vec<u8>,
    request: &RequestArgs,
    [proof, public]: [&Option<PathBuf>; 2],
    context: &Context,
) -> Result<Outcome> {
    let RequestArgs { backend, priority, deadline_ms, idempotency_key } = request;
    let submission =
        Submission { priority: *priority, backend: backend.clone(), deadline_ms: *deadline_ms, ..submission };
    let (idempotency_key, wait) = (idempotency_key.as_deref(), proof.is_some());
    let job = match peer {
        Peer::Service(client) => client.submit(&submission, bytes, idempotency_key, wait)?,
        Peer::Farm(client) => {
            let own_key =
                context.config.keys.iter().find(|files| files.name.as_ref() == Some(&submission.key));
            let digest = own_key
                .map(|files| context.prover()?.open_key(files.clone(), None))
                .transpose()?
                .map(|key| key.digest());
            client.submit(&submission, digest, &bytes, idempotency_key, wait)?
        }
    };
    match proof {
        Some(proof) => deliver(job, proof, public.as_deref()),
        None => Ok(Outcome { code: Code::Success, json: json!(job), lines: vec![job.id] }),
    }
}

pub fn fetch(args: &Fetch, context: &Context) -> Result<Outcome> {
    let progress = context.progress();
    outputs::check(
        [&args.proof].into_iter().chain(&args.public),
        context.args.config.iter().chain(args.remote.token_file()),
    )?;
    progress.say("waiting for the job");
    let job = match args.remote.peer(context)? {
        Peer::Service(client) => client.fetch(&args.id)?,
        Peer::Farm(client) => client.fetch(&args.id)?,
    };
    deliver(job, &args.proof, args.public.as_deref())
}

fn deliver(job: JobReport, proof: &Path, public: Option<&Path>) -> Result<Outcome> {
    if let Some(error) = job.error {
        return Err(Error { attempts: job.attempts, ..error.into() });
    }
    let (Some(bytes), Some(backend)) = (job.proof_bytes(), &job.backend) else {
        return Err(Error::no_backend("the service's reply has no proof"));
    };
    if job.progress.is_some() {
        outputs::check_sector(proof, public)?;
    }
    let output =
        if outputs::is_json(proof) { Output::json(proof, &job.proof) } else { Output::bytes(proof, bytes) };
    // The proof comes last, so that whoever waits for it finds the public inputs there too.
    let public = public.map(|path| Output::json(path, &job.public_inputs));
    Output::write_all(&public.into_iter().chain([output]).collect::<Vec<_>>())?;

    let total_ms = job.total_ms.unwrap_or_default();
    let node = job.node.as_ref().map(|node| format!(" on {node}")).unwrap_or_default();
    let summary = format!("proved by {backend}{node} and verified in {total_ms:.0} ms: {}", proof.display());
    Ok(Outcome {
        code: Code::Success,
        lines: job.attempts.iter().map(passed_over).chain([summary]).collect(),
        json: json!(job),
    })
}
