//! The example that makes inputs with no sector behind them.

use crate::support::filecoin::{command, folder, refusal, with_filecoin_folder};
use crate::support::{built, execute, isolated_command};

/// A key is looked for only once the vanilla proofs have verified. These are the shapes that no test seals.
#[test]
fn its_inputs_for_the_larger_trees_pass_the_check_of_vanilla_proofs() {
    with_filecoin_folder(|| {
        for (kind, size, sectors) in
            [("winning-post", "64GiB", ""), ("window-post", "32GiB", "3"), ("snap", "8MiB", "")]
        {
            let arguments = format!("{kind}-{size} input {sectors}");
            execute(isolated_command(&built("examples/sparse_input"), &arguments).current_dir(folder()))
                .exits(0);
            let message = refusal(&mut command(&format!("filecoin {kind} --input input --proof proof")));
            assert!(
                message.ends_with(&format!("--filecoin {kind}-{size}` makes a key for tests")),
                "{message}"
            );
        }
    });
}
