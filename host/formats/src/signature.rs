//! Names a file from its first bytes, so that an error can say what it is and what to do with it.

use crate::Source;
use std::path::Path;

/// Random bytes, such as a key's points, are never text for this long.
const TEXT_SAMPLE_CHARS: usize = 64;

const COMPUTE_WITNESS: &str = "give the circuit's .wasm or graph to `proofrack groth16 fullprove`";

/// A format that lies in the folders of circom's users.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Signature {
    pub(crate) what: &'static str,
    /// What to do with a format that proofrack does not read.
    pub(crate) advice: Option<&'static str>,
    /// Whether it holds a key, a circuit or a witness, which no output may replace.
    pub(crate) is_protected: bool,
}

const JSON: Signature = Signature { what: "JSON", advice: None, is_protected: false };

impl Signature {
    pub(crate) fn of(source: &Source) -> Option<Self> {
        let start = source.start();
        Self::of_binary(&start, source.name()).or_else(|| Self::of_text(&as_text(&start)?))
    }

    /// For formats that have no magic word. This is only a hint, for a file that has already been refused.
    pub(crate) fn of_name(name: &str) -> Option<Self> {
        Some(match Path::new(name).extension()?.to_str()? {
            "dat" => Self::foreign(
                "the data of circom's C++ witness generator",
                "run that program to get the .wtns",
            ),
            "js" | "cjs" | "cpp" => {
                Self::foreign("source code, such as a witness generator's", COMPUTE_WITNESS)
            }
            "arkzkey" => Self::foreign("a key in arkworks' format", "give the .zkey that it was made from"),
            _ => return None,
        })
    }

    pub(crate) fn is_json(&self) -> bool {
        *self == JSON
    }

    const fn readable(what: &'static str) -> Self {
        Self { what, advice: None, is_protected: true }
    }

    const fn foreign(what: &'static str, advice: &'static str) -> Self {
        Self { what, advice: Some(advice), is_protected: true }
    }

    const fn unprotected(self) -> Self {
        Self { is_protected: false, ..self }
    }

    fn of_binary(start: &[u8], name: &str) -> Option<Self> {
        // Only its name tells what an archive holds.
        let is_protected =
            [".zkey", ".params", ".r1cs", ".wtns", ".ptau"].iter().any(|end| name.contains(end));
        let archive = |what, advice| Self { is_protected, ..Self::foreign(what, advice) };
        Some(match start {
            _ if start.starts_with(b"wtns.graph") => Self::foreign("a witness graph", COMPUTE_WITNESS),
            _ if start.starts_with(b"wtns.cvm") || start.starts_with(b"wtns.vm") => {
                Self::foreign("bytecode for circom-witnesscalc's virtual machine", COMPUTE_WITNESS)
            }
            _ if start.starts_with(b"wtns") => Self::readable("a witness (.wtns)"),
            _ if start.starts_with(b"r1cs") => Self::readable("a circuit (.r1cs)"),
            _ if start.starts_with(b"zkey") => Self::readable("a snarkjs key (.zkey)"),
            _ if start.starts_with(&crate::key::prepared::MAGIC) => Self::foreign(
                "a prepared key",
                "give it with --prepared, beside the key that it was made from",
            ),
            [b'z', b'k', b'y', b'a'..=b'z', ..] => Self::foreign(
                "one chunk of a key from a fork of snarkjs",
                "give the whole .zkey, which the key's publisher or the original snarkjs makes",
            ),
            _ if start.starts_with(b"ptau") => {
                Self::foreign("a powers-of-tau file", "make a .zkey from it with `snarkjs groth16 setup`")
            }
            _ if start.starts_with(b"\0asm") => Self::foreign("a witness generator (.wasm)", COMPUTE_WITNESS),
            _ if start.starts_with(b"\x7fELF") => Self::foreign(
                "a program or a library",
                "if it is a witness generator, run it on your inputs to get the .wtns",
            ),
            [0x1f, 0x8b, 8, ..] => archive("a gzip file", "unpack it with `gunzip`"),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => archive("a zstd file", "unpack it with `unzstd`"),
            _ if start.starts_with(b"\xfd7zXZ") => archive("an xz file", "unpack it with `unxz`"),
            _ if start.starts_with(b"BZh") => archive("a bzip2 file", "unpack it with `bunzip2`"),
            _ if start.starts_with(b"PK\x03\x04") => archive("a zip archive", "unpack it with `unzip`"),
            _ if start.get(257..262) == Some(b"ustar") => archive("a tar archive", "unpack it with `tar xf`"),
            _ => return None,
        })
    }

    fn of_text(text: &str) -> Option<Self> {
        let first_line: Vec<_> = text.lines().next()?.split(',').collect();
        let is_symbol = matches!(&first_line[..], [numbers @ .., name]
            if numbers.len() == 3 && numbers.iter().all(|it| it.parse::<i64>().is_ok()) && name.starts_with("main"));
        // A TOML table starts with a bracket too, but then a letter follows.
        let is_list = text.starts_with('[')
            && !text.trim_start_matches('[').starts_with(|next: char| next.is_alphabetic());
        Some(match text.starts_with('{') {
            true if text.contains("\"n8q\"") => {
                Self::foreign("a key exported as JSON", "give the .zkey itself")
            }
            true if text.contains("\"n8\"") => {
                Self::foreign("a circuit exported as JSON", "give the .r1cs itself")
            }
            true => JSON,
            _ if is_list => JSON,
            _ if text.starts_with("version https://git-lfs") => {
                Self::foreign("a Git LFS pointer", "fetch the file with `git lfs pull`").unprotected()
            }
            _ if text.starts_with('<') => {
                Self::foreign("a web page", "a download has failed, so check its address").unprotected()
            }
            _ if text.contains("pragma circom") || text.contains("template ") && text.contains("signal ") => {
                Self::foreign("circom source", "compile it with `circom --r1cs --wasm`")
            }
            _ if text.contains("pragma solidity") => Self::foreign(
                "a Solidity contract",
                "`snarkjs zkey export verificationkey` gives the key that a verifier has",
            ),
            _ if is_symbol => {
                Self::foreign("circom's list of signals (.sym)", "the circuit is the .r1cs beside it")
            }
            _ => return None,
        })
    }
}

/// The start of a file without leading spaces, if it is text. A character that was cut in two is replaced.
pub(crate) fn as_text(start: &[u8]) -> Option<String> {
    let text = encoding_rs::UTF_8.decode(start).0;
    let is_binary = |c: char| c == char::REPLACEMENT_CHARACTER || c.is_control() && !c.is_whitespace();
    // Some versions of rapidsnark pad their output with NULs.
    let mut sample = text.trim_end_matches('\0').chars().take(TEXT_SAMPLE_CHARS).peekable();
    (sample.peek().is_some() && !sample.any(is_binary)).then(|| text.trim_start().into())
}
