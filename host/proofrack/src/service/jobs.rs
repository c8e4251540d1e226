//! `proofrack submit` and `proofrack fetch`.

use super::known_key::KnownKey;
use super::remote::{Peer, Remote};
use crate::Context;
use crate::args::priority;
use crate::exit::{Code, Outcome, passed_over};
use crate::outputs;
use proofrack_engine::{Error, Priority, Result};
use proofrack_formats::{Output, ProofJson, Source, WitnessFile, WitnessShape, read_circuit_input};
use proofrack_plugin_api::Scalar;
use proofrack_service::{JobReport, Submission};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Submit {
    /// The name of a key in the service's config. If --config has a key of that name, the proof must verify with it
    #[arg(long, value_name = "NAME")]
    key: String,

    /// The witness: a .wtns, or a JSON list of its values
    #[arg(long, value_name = "FILE", required_unless_present = "input")]
    witness: Option<PathBuf>,

    /// A circom circuit's input, from which the service computes the witness
    #[arg(long, value_name = "FILE", conflicts_with = "witness")]
    input: Option<PathBuf>,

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

    /// How urgent the job is [default: normal, but high for a WindowPoSt and urgent for a WinningPoSt]
    #[arg(long, value_parser = priority())]
    priority: Option<Priority>,

    /// What to call the job in the service's status and log
    #[arg(long, value_name = "TEXT")]
    label: Option<String>,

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
    let inputs =
        args.witness.iter().chain(&args.input).chain(context.config_files()).chain(args.remote.token_file());
    outputs::check(args.proof.iter().chain(&args.public), inputs)?;
    let known = KnownKey::find(&args.key, context)?;
    let (own_inputs, message) = match (&args.witness, &args.input) {
        (Some(path), _) => {
            let mut file =
                WitnessFile::open(Source::open(path)?, known.as_ref().map(|key| key.shape.clone()))?;
            if file.curve().is_none() {
                file = file.with_shape(ask_for_shape(&args.remote.peer(context)?, &args.key, path)?);
            }
            let witness = file.read()?;
            (known.as_ref().map(|key| key.public_inputs(&witness)), witness.to_message())
        }
        (None, input) => {
            (None, read_circuit_input(input.as_ref().expect("clap requires one of them"))?.into())
        }
    };

    progress.say("waiting for the job");
    // A farm's digest covers a key's sizes, so a client with only the verifying key asks by name.
    let has_digest = known.as_ref().is_none_or(|key| key.shape.wires.is_some());
    let peer = args.remote.peer(context)?;
    let digest = if has_digest { own_digest(&peer, &args.key, context)? } else { None };
    let submission = Submission { key: args.key.clone(), ..Submission::default() };
    let job = send(&peer, submission, digest, message, &args.request, args.proof.is_some())?;
    let mut outcome = match &args.proof {
        Some(proof) => deliver(job, proof, args.public.as_deref(), known.as_ref(), own_inputs.as_deref())?,
        None => detached(job),
    };
    known.inspect(|key| key.add_warning(&mut outcome));
    Ok(outcome)
}

/// A JSON witness does not name its curve, which its packed form needs.
fn ask_for_shape(peer: &Peer, key: &str, witness: &Path) -> Result<WitnessShape> {
    let file = witness.display();
    let status = match peer {
        Peer::Service(client) => client.status()?,
        Peer::Farm(_) => Value::Null,
    };
    let listed = status["keys"].as_array().into_iter().flatten().find(|listed| listed["name"] == *key);
    match listed.and_then(|listed| listed["curve"].as_str()?.parse().ok()) {
        Some(curve) => Ok(WitnessShape { key: format!("the key {key}"), curve, wires: None }),
        None => Err(Error::bad_input(format_args!(
            "{file}: a JSON witness does not name its curve, and none is known for a key named {key:?}: \
             give --config with that key or its verifying key, or send the .wtns"
        ))),
    }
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
    let digest = own_digest(peer, &submission.key, context)?;
    let job = send(peer, submission, digest, bytes, request, proof.is_some())?;
    match proof {
        Some(proof) => deliver(job, proof, public.as_deref(), None, None),
        None => Ok(detached(job)),
    }
}

/// What a farm knows the config's key of this name by.
fn own_digest(peer: &Peer, key: &str, context: &Context) -> Result<Option<[u8; 32]>> {
    match (peer, context.config.keys.iter().find(|files| files.name.as_deref() == Some(key))) {
        (Peer::Farm(_), Some(files)) => Ok(Some(context.prover()?.open_key(files.clone(), None)?.digest())),
        _ => Ok(None),
    }
}

fn send(
    peer: &Peer,
    submission: Submission,
    digest: Option<[u8; 32]>,
    bytes: Vec<u8>,
    request: &RequestArgs,
    wait: bool,
) -> Result<JobReport> {
    let RequestArgs { backend, priority, label, deadline_ms, idempotency_key } = request;
    let submission = Submission {
        priority: priority.unwrap_or(submission.input.default_priority()),
        backend: backend.clone(),
        deadline_ms: *deadline_ms,
        label: submission.label.iter().chain(label).cloned().reduce(|start, end| format!("{start}, {end}")),
        ..submission
    };
    let idempotency_key = idempotency_key.as_deref();
    Ok(match peer {
        Peer::Service(client) => client.submit(&submission, bytes, idempotency_key, wait)?,
        Peer::Farm(client) => client.submit(&submission, digest, &bytes, idempotency_key, wait)?,
    })
}

fn detached(job: JobReport) -> Outcome {
    Outcome { code: Code::Success, json: json!(job), lines: vec![job.id] }
}

pub fn fetch(args: &Fetch, context: &Context) -> Result<Outcome> {
    let progress = context.progress();
    outputs::check(
        [&args.proof].into_iter().chain(&args.public),
        context.config_files().chain(args.remote.token_file()),
    )?;
    progress.say("waiting for the job");
    let job = match args.remote.peer(context)? {
        Peer::Service(client) => client.fetch(&args.id)?,
        Peer::Farm(client) => client.fetch(&args.id)?,
    };
    // A sector has many proofs and no public inputs, so only Filecoin's verifier can check it.
    let known =
        if job.progress.is_none() && job.error.is_none() { KnownKey::find(&job.key, context)? } else { None };
    let mut outcome = deliver(job, &args.proof, args.public.as_deref(), known.as_ref(), None)?;
    known.inspect(|key| key.add_warning(&mut outcome));
    Ok(outcome)
}

/// Writes a job's proof and public inputs, after [`KnownKey::verify`] if the client knows the key.
fn deliver(
    mut job: JobReport,
    proof: &Path,
    public: Option<&Path>,
    known: Option<&KnownKey>,
    own_inputs: Option<&[Scalar]>,
) -> Result<Outcome> {
    if let Some(error) = job.error {
        return Err(Error { attempts: job.attempts, ..error.into() });
    }
    let (Some(bytes), Some(backend)) = (job.proof_bytes(), job.backend.clone()) else {
        return Err(Error::no_backend("the service's reply has no proof"));
    };
    if job.progress.is_some() {
        outputs::check_sector(proof, public)?;
    }
    if let Some(key) = known {
        // The reply has the proof twice, and only what has been verified may be written.
        job.proof = Some(json!(ProofJson::of(&key.verify(&job, &bytes, own_inputs)?)));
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
