//! A PoSt or an update that could not give a valid proof is refused before a key is looked for.

use crate::support::filecoin::{folder, on, refusal, serve, with_filecoin_folder};
use crate::support::vanilla::{Post, SNAP, WINDOW, WINNING, base64, bytes_of};
use filecoin_proofs_api::RegisteredPoStProof;
use serde_json::{Value, json};

/// A PoSt's vanilla proof starts with the sector's number and comm_r, the count of sectors, and the count of paths.
const COMM_R: usize = 8;
const PATH_COUNT: usize = 48;
/// From a path's start: its variant, root and leaf, its count of levels, and the first level's count of siblings.
const LEAF: usize = 4 + 32;
const FIRST_SIBLING: usize = LEAF + 32 + 8 + 8;
/// An update's starts with comm_c, the count of apex leaves, eight of those, and the count of challenges.
const APEX: usize = 32 + 8;
const FIRST_UPDATE_PATH: usize = APEX + 8 * 32 + 8;

fn with(input: &Value, field: &str, value: Value) -> Value {
    let mut input = input.clone();
    input[field] = value;
    input
}

/// The input with a change to the bytes of its last vanilla proof.
fn edited(input: &Value, edit: impl FnOnce(&mut Vec<u8>)) -> Value {
    let mut input = input.clone();
    let last = input["vanilla_proofs"].as_array_mut().unwrap().last_mut().unwrap();
    let mut bytes = bytes_of(last);
    edit(&mut bytes);
    *last = base64(bytes);
    input
}

fn flipped(input: &Value, at: usize) -> Value {
    edited(input, |bytes| bytes[at] ^= 1)
}

#[track_caller]
fn assert_refused(kind: &str, cases: &[(Value, &str)]) {
    for (input, start) in cases {
        let message = refusal(&mut on("bad", input, kind));
        assert!(message.starts_with(&format!("bad: {start}")), "{start}: {message}");
        assert!(!folder().join("bad.proof").exists());
    }
}

#[test]
fn a_false_path_is_found_among_more_sectors_than_are_hashed_at_once() {
    with_filecoin_folder(|| {
        // V1's challenges depend on each sector's place.
        let window = Post::new(RegisteredPoStProof::StackedDrgWindow2KiBV1, &Vec::from_iter(1..20)).input();
        let false_path = flipped(&window, PATH_COUNT + 8 + FIRST_SIBLING);
        assert_refused("window-post", &[(false_path, "sector 19: challenge 1: it does not lead")]);
    });
}

#[test]
fn a_bad_post_is_refused_with_the_sector_and_the_cause() {
    with_filecoin_folder(|| {
        let (window, winning) = (Post::new(WINDOW, &[7, 8, 12]).input(), Post::new(WINNING, &[7]).input());
        let (proofs, path) = (&window["vanilla_proofs"], PATH_COUNT + 8);
        let listing = |input, indices: &[usize]| {
            with(input, "vanilla_proofs", indices.iter().map(|&index| proofs[index].clone()).collect())
        };
        assert_refused(
            "window-post",
            &[
                (json!([1]), "this is not the input of a WindowPoSt"),
                (
                    with(&window, "miner", json!(1)),
                    "this is not the input of a WindowPoSt: unknown field `miner`",
                ),
                (
                    with(&window, "randomness", json!("?")),
                    "this is not the input of a WindowPoSt: a string is not",
                ),
                (with(&window, "randomness", base64([1; 31])), "the randomness has 31 bytes, and needs 32"),
                (with(&window, "randomness", base64([5; 32])), "sector 7: challenge 1: it opens node"),
                (with(&window, "proof_type", json!(15)), "its proof type, 15, is not a registered proof"),
                (with(&window, "proof_type", json!(11)), "sector 7: challenge 1: the level count is 2, and"),
                (
                    winning.clone(),
                    "its proof type, StackedDrgWinning2KiBV1, is for WinningPoSt, not WindowPoSt",
                ),
                (listing(&window, &[]), "it has no vanilla proofs"),
                (listing(&window, &[0, 2, 1]), "sector 8 comes after sector 12"),
                (listing(&window, &[0, 0]), "sector 7 comes after sector 7"),
                (flipped(&window, COMM_R), "sector 12: its comm_c and comm_r_last do not give its comm_r"),
                (
                    flipped(&window, path + FIRST_SIBLING),
                    "sector 12: challenge 1: it does not lead to its tree's",
                ),
                (
                    edited(&window, |bytes| bytes[path + LEAF..][..32].fill(255)),
                    "sector 12: challenge 1: a hash is not below the field's modulus",
                ),
                (edited(&window, |bytes| bytes.truncate(100)), "vanilla proof 3: its bytes end too soon"),
                (
                    edited(&window, |bytes| bytes.push(0)),
                    "vanilla proof 3: its bytes are not a vanilla proof",
                ),
                (edited(&window, |bytes| bytes[PATH_COUNT..][..8].fill(255)), "vanilla proof 3: its bytes"),
            ],
        );
        assert_refused(
            "winning-post",
            &[
                (listing(&winning, &[0]), "sector 7: the challenge count is 10, and the circuit takes 66"),
                (listing(&winning, &[0, 1]), "the vanilla proof count is 2, and the circuit takes 1"),
                (with(&winning, "partition_index", json!(1)), "a WinningPoSt has only partition 0"),
                (
                    // The last path's last sibling lies before its index, comm_c and comm_r_last.
                    edited(&winning, |bytes| *bytes.iter_mut().nth_back(2 * 32 + 8 + 31).unwrap() ^= 1),
                    "sector 7: challenge 66: it does not lead to its tree's root",
                ),
            ],
        );
    });
}

#[test]
fn a_bad_update_is_refused_with_the_partition_and_the_cause() {
    with_filecoin_folder(|| {
        let other = |field| with(&SNAP, field, base64([1; 32]));
        assert_refused(
            "snap",
            &[
                (
                    with(&SNAP, "proof_type", json!("StackedDrg2KiBV1_1")),
                    "its proof type, StackedDrg2KiBV1_1, is for",
                ),
                (with(&SNAP, "proof_type", json!(1)), "the partition count is 1, and the circuit takes 4"),
                (with(&SNAP, "comm_d_new", base64([255; 32])), "comm_d_new is not below the field's modulus"),
                (with(&SNAP, "comm_r_old", base64([1; 39])), "comm_r_old has 39 bytes, and needs 32"),
                (
                    other("comm_r_old"),
                    "partition 1: its comm_c and the old replica's root do not give comm_r_old",
                ),
                (
                    other("comm_r_new"),
                    "partition 1: its comm_c and the new replica's root do not give comm_r_new",
                ),
                (other("comm_d_new"), "partition 1: challenge 1: the path in the new data: it does not lead"),
                (flipped(&SNAP, APEX), "partition 1: its apex leaves do not lead to comm_d_new"),
                (
                    flipped(&SNAP, FIRST_UPDATE_PATH + LEAF),
                    "partition 1: challenge 1: the path in the old replica: it does not lead",
                ),
                (
                    edited(&SNAP, |bytes| bytes[APEX - 8..APEX].fill(255)),
                    "partition 1: its bytes end too soon",
                ),
            ],
        );
    });
}

#[test]
fn each_route_reads_its_own_kind_and_says_how_to_get_a_missing_key() {
    with_filecoin_folder(|| {
        let (service, server) = serve(|serve| serve);
        let inputs = [
            ("window-post", Post::new(WINDOW, &[7]).input()),
            ("winning-post", Post::new(WINNING, &[7]).input()),
            ("snap", SNAP.clone()),
        ];
        for (kind, input) in &inputs {
            let message = refusal(&mut on("good", input, &format!("submit --kind {kind} {server}")));
            assert!(message.contains("is missing: fetch it with `lotus fetch-params 2048`"), "{message}");
            assert!(message.contains(&format!("setup --filecoin {kind}-2KiB")), "{message}");
            let post = |path: &str, body: &str| {
                service.request(&format!("POST /v1/filecoin/{path}"), &[], body.as_bytes())
            };
            post("commit2", &input.to_string()).refuses(400, "not the output of commit phase 1");
            post(kind, "").refuses(400, "the body is empty: it must be the input of a");
            // For these kinds the two are only a label, and nothing is checked against them.
            post(&format!("{kind}?miner=1&sector=7"), &input.to_string()).refuses(400, "is missing");
        }
    });
}
