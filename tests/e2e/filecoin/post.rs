//! WindowPoSt and WinningPoSt, from the commands, the service and a farm.

use crate::support::filecoin::{command, folder, on, proof_of, refusal, serve, setup, with_filecoin_folder};
use crate::support::grpc::{Grpc, job_of};
use crate::support::vanilla::{Post, WINDOW, WINNING, base64};
use crate::support::{TestFarm, eventually, execute_json};
use filecoin_proofs_api::RegisteredPoStProof::StackedDrgWindow2KiBV1;
use serde_json::{Value, json};

/// A partition at 2 KiB has two sectors, so the second is not full.
const SECTORS: [u64; 3] = [7, 8, 12];

fn proof_in(job: &Value) -> Vec<u8> {
    hex::decode(job["proof_hex"].as_str().unwrap()).unwrap()
}

#[test]
fn verify_winning_post_accepts_the_proofs_of_the_command_of_the_route_and_of_grpc() {
    with_filecoin_folder(|| {
        setup("RegisteredPoStProof_StackedDrgWinning2KiBV1");
        let post = Post::new(WINNING, &[7]);
        let outcome = execute_json(0, &mut on("won", &post.input(), "winning-post"));
        assert_eq!(outcome["proof_type"], "StackedDrgWinning2KiBV1");
        assert!(post.is_proved_by(&proof_of("won")));
        assert!(!Post { randomness: [5; 32], ..post }.is_proved_by(&proof_of("won")));

        // The chain clears the top two bits of the randomness, and numbers this type 0.
        let (mut input, mut raw) = (post.input(), post.randomness);
        raw[31] |= 0xc0;
        (input["randomness"], input["proof_type"]) = (base64(raw), json!(0));
        let (service, grpc) = Grpc::serve("--cuzk 127.0.0.1:0");
        let job = service.request(
            "POST /v1/filecoin/winning-post?wait=true&miner=1000",
            &[],
            input.to_string().as_bytes(),
        );
        let job = job.is(200);
        assert_eq!(
            [&job["key"], &job["priority"], &job["label"]],
            ["winning-post-2KiB", "urgent", "miner f01000"]
        );
        assert!(post.is_proved_by(&proof_in(&job)));
        if cfg!(has_grpcurl) {
            assert!(post.is_proved_by(&grpc.prove(&job_of(&input, "KIND_WINNING_POST", 0))));
        }
    });
}

#[test]
fn verify_window_post_accepts_two_partitions_from_the_command_and_from_the_service() {
    with_filecoin_folder(|| {
        setup("StackedDrgWindow2KiBV1_1");
        let post = Post::new(WINDOW, &SECTORS);
        let outcome = execute_json(0, &mut on("own", &post.input(), "window-post"));
        assert_eq!((outcome["partitions"].as_array().unwrap().len(), proof_of("own").len()), (2, 2 * 192));
        assert!(post.is_proved_by(&proof_of("own")));
        assert!(!Post { sectors: &[7, 8, 13], ..post }.is_proved_by(&proof_of("own")));

        // With an empty cache, the job records the circuit once, and then both witnesses are native.
        let (_service, server) = serve(|serve| serve.env("XDG_CACHE_HOME", folder().join("empty")));
        let job =
            execute_json(0, &mut on("served", &post.input(), &format!("submit --kind window-post {server}")));
        let count =
            |name| job["phases"].as_array().unwrap().iter().filter(|phase| phase["name"] == name).count();
        assert_eq!((count("record"), count("synthesize")), (1, 2));
        assert_eq!(job["progress"], json!({ "proved": 2, "total": 2 }));
        assert_eq!(job["priority"], "high");
        assert!(post.is_proved_by(&proof_of("served")));

        let bench =
            execute_json(0, &mut command("bench --filecoin own --kind window-post --runs 1 --backend cpu"));
        assert_eq!(bench["results"][0]["workload"], "StackedDrgWindow2KiBV1_2");
    });
}

/// V1's challenges depend on a sector's place in the whole PoSt.
#[test]
fn partitions_of_a_v1_window_post_that_are_proved_apart_verify_together() {
    with_filecoin_folder(|| {
        setup("window-post-2KiB");
        let post = Post::new(StackedDrgWindow2KiBV1, &SECTORS);
        let (whole, mut proof) = (post.input(), Vec::new());
        for (index, sectors) in whole["vanilla_proofs"].as_array().unwrap().chunks(2).enumerate() {
            let mut input = whole.clone();
            (input["vanilla_proofs"], input["partition_index"]) = (json!(sectors), json!(index));
            execute_json(0, &mut on("part", &input, "window-post"));
            proof.extend(proof_of("part"));
            input["partition_index"] = json!(5);
            assert!(refusal(&mut on("part", &input, "window-post")).contains("and the challenge is node"));
        }
        assert!(post.is_proved_by(&proof));
    });
}

#[test]
#[cfg_attr(not(has_nats), ignore = "it needs nats-server")]
fn a_farm_proves_a_window_post_and_its_node_refuses_a_false_one() {
    with_filecoin_folder(|| {
        setup("window-post-2KiB");
        let (farm, post) = (TestFarm::start(), Post::new(WINDOW, &[7]));
        let (_node, _) = serve(|serve| serve.args(["--nats", &farm.url()]));
        let submit = format!("submit --kind window-post --nats {}", farm.url());
        eventually(|| farm.run("status").stdout.contains("window-post-2KiB"));
        let job =
            execute_json(0, &mut on("farmed", &post.input(), &format!("{submit} --miner 1000 --label late")));
        assert_eq!([&job["priority"], &job["label"]], ["high", "miner f01000, late"]);
        assert!(job["node"].is_string() && post.is_proved_by(&proof_of("farmed")), "{job}");

        let mut input = post.input();
        input["randomness"] = base64([5; 32]);
        let message = refusal(&mut on("false", &input, &submit));
        assert!(message.contains("sector 7: challenge 1: it opens node"), "{message}");
        farm.await_cleanup();
    });
}
