use super::messages::*;
use crate::{Calculator, Run};
use prost::Message;

fn input(index: u32) -> NodeKind {
    NodeKind::Input(InputNode { index })
}

fn operation(operator: u32, [a, b, c]: [u32; 3]) -> Operation {
    Operation { operator, a, b, c }
}

/// A graph whose wires are all its nodes.
fn graph(version: u8, nodes: Vec<NodeKind>, metadata: Metadata) -> Vec<u8> {
    let mut file = format!("wtns.graph.00{version}").into_bytes();
    let metadata = Metadata { wires: (0..nodes.len() as u32).collect(), ..metadata };
    file.extend((nodes.len() as u64).to_le_bytes());
    nodes
        .into_iter()
        .for_each(|kind| file.extend(Node { kind: Some(kind) }.encode_length_delimited_to_vec()));
    [file, metadata.encode_length_delimited_to_vec()].concat()
}

/// Nodes 1 and 2 are its inputs, `a` and `b`.
fn of_two_inputs(more: impl IntoIterator<Item = NodeKind>) -> Vec<u8> {
    let inputs = [("a", 1), ("b", 2)].map(|(name, start)| (name.into(), Place { start, length: 1 })).into();
    graph(1, (0..3).map(input).chain(more).collect(), Metadata { inputs, ..Metadata::default() })
}

/// Each wire's lowest limb.
fn run(file: Vec<u8>, json: &str) -> Result<Vec<u64>, String> {
    let calculate = |it: Calculator| it.calculate(&it.read_input("input", json.as_bytes())?, Run::default());
    let witness =
        Calculator::new("graph", file, None).and_then(calculate).map_err(|error| error.to_string())?;
    Ok(witness.view().iter().map(|value| value.limbs[0]).collect())
}

#[test]
fn each_operator_has_the_number_that_circom_witnesscalc_gives_it() {
    let binary = || of_two_inputs((0..20).map(|operator| NodeKind::Binary(operation(operator, [1, 2, 0]))));
    let expected = [108, 12, 39, 33, 46656, 12, 0, 0, 1, 0, 1, 0, 1, 1, 1, 288, 4, 39, 0, 39];
    assert_eq!(run(binary(), r#"{"a": 36, "b": 3}"#).unwrap()[3..], expected);
    let expected = [9, 1, 6, 0, 27, 1, 0, 1, 0, 0, 0, 1, 1, 1, 1, 24, 0, 3, 3, 0];
    assert_eq!(run(binary(), r#"{"a": 3, "b": 3}"#).unwrap()[3..], expected);

    // Negation and complement are applied twice. Node 7 is 0, and so a false condition.
    let unary = [(0, 1), (0, 3), (3, 1), (1, 1), (2, 1), (4, 1), (3, 5)];
    let unary = unary.map(|(operator, a)| NodeKind::Unary(operation(operator, [a, 0, 0])));
    let selections = [1, 7].map(|condition| NodeKind::Ternary(operation(0, [condition, 1, 2])));
    let wires = run(of_two_inputs(unary.into_iter().chain(selections)), r#"{"a": 36, "b": 3}"#).unwrap();
    assert_eq!(
        [wires[4], wires[6], wires[7], wires[8], wires[9], wires[10], wires[11]],
        [36, 36, 0, 6, 36, 36, 3]
    );
}

#[test]
fn a_version_2_graph_takes_a_bus_by_its_fields_or_whole_and_names_what_is_missing() {
    let words = |words: &[u32]| Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
    let text = |text: &str| [words(&[text.len() as u32]), text.into()].concat();
    // `input Point() p[2]; signal input k;` after three outputs, where a Point has `x` and `y[2]`.
    let inputs = [
        words(&[2]),
        text("p"),
        words(&[3, 1, 2]),
        vec![1],
        text("Point"),
        text("k"),
        words(&[9, 0]),
        vec![0],
    ];
    let fields = [text("x"), vec![0], words(&[0, 1, 0]), text("y"), vec![0], words(&[1, 1, 1, 2])];
    let input_layout = [inputs.concat(), words(&[1]), text("Point"), words(&[2]), fields.concat()].concat();
    let file = graph(2, (0..8).map(input).collect(), Metadata { input_layout, ..Metadata::default() });
    for json in [
        r#"{"k": 8, "p": [{"y": [3, 4], "x": 2}, {"x": 5, "y": [6, 7]}]}"#,
        r#"{"p": [2, 3, 4, 5, 6, 7], "k": 8}"#,
    ] {
        assert_eq!(run(file.clone(), json).unwrap(), [1, 2, 3, 4, 5, 6, 7, 8]);
    }
    for (json, expected) in [
        (r#"{"p": [{"x": 2}]}"#, "input: it lacks 6 of the circuit's 7 values, for `p`, `k`"),
        (r#"{"p": [{"z": 2}]}"#, "input: the circuit has no input signal `p[0].z`"),
        (r#"{"k": [1, 2]}"#, "input: signal `k` takes 1 value, and has 2"),
        (r#"{"p": [2, 3, 4, 5, 6, 7], "p[1].x": 8}"#, "input: signal `p[1].x` is given twice"),
    ] {
        assert_eq!(run(file.clone(), json).unwrap_err(), expected);
    }
}

#[test]
fn a_damaged_graph_is_refused_with_the_cause() {
    let too_large = Constant { value: Some(Integer { bytes: vec![0xff; 32] }) };
    let goldilocks = Some(Integer { bytes: 0xffff_ffff_0000_0001u64.to_le_bytes().into() });
    for (file, expected) in [
        (of_two_inputs([NodeKind::Binary(operation(0, [1, 3, 0]))]), "a node refers to a later one"),
        (
            of_two_inputs([NodeKind::Binary(operation(20, [1, 2, 0]))]),
            "an operator that proofrack does not know",
        ),
        (of_two_inputs([input(3)]), "an input that it does not have"),
        (of_two_inputs([NodeKind::Constant(too_large)]), "not below the field's modulus"),
        (of_two_inputs([])[..30].into(), "cut short"),
        (graph(3, vec![input(0)], Metadata::default()), "a version after 2"),
        (
            graph(1, vec![input(0)], Metadata { prime: goldilocks, ..Metadata::default() }),
            "neither bn128 nor bls12381",
        ),
    ] {
        let error = run(file, "{}").unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}
