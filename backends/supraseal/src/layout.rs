//! A key's wires as the vendor wants them: public and private apart, as bellperson keeps them.

use blstrs::Scalar as Fr;
use ff::{Field, PrimeField};
use proofrack_plugin_api::curve::ScalarField;
use proofrack_plugin_api::{Bitmap, Error, Key, Query, Result};
use std::ops::Range;
use supraseal_c2::Assignment;

pub(crate) struct Layout {
    inputs: usize,
    rows: usize,
    a_private: Density,
    b_public: Density,
    b_private: Density,
}

/// Which of a range of wires have a point, numbered from the start of the range.
struct Density {
    words: Vec<u64>,
    count: usize,
}

impl Density {
    fn new(set: Bitmap<'_>, wires: Range<usize>) -> Self {
        let mut words = vec![0; wires.len().div_ceil(64)];
        for index in set.iter().filter(|wire| wires.contains(wire)).map(|wire| wire - wires.start) {
            words[index / 64] |= 1 << (index % 64);
        }
        Self { count: Bitmap::new(&words).count(), words }
    }
}

impl Layout {
    /// Refuses a key on which the vendor would abort the process, or prove something else.
    pub(crate) fn new(key: Key<'_>) -> Result<Self> {
        let require = |holds: bool, what: &str| match holds {
            true => Ok(()),
            false => Err(Error::unsupported(format!("supraseal needs {what}"))),
        };
        let (public, private) = (0..key.inputs(), key.inputs()..key.wires());
        let [l, a, b] = [Query::L, Query::A, Query::BG2].map(|query| key.query_wires(query));
        let root = Fr::ROOT_OF_UNITY.pow_vartime([1 << (Fr::S - key.log_domain())]);
        require(key.root_of_unity() == root.to_scalar(), "bellperson's root of unity")?;
        require(l.iter().eq(private.clone()), "a point in L for each private wire")?;
        require(public.clone().all(|wire| a.contains(wire)), "a point in A for each input")?;
        // It divides by a query's length while it reads the key.
        require(!private.is_empty() && b.count() > 0, "a key whose L and B queries are not empty")?;
        Ok(Self {
            inputs: key.inputs(),
            rows: key.matrices()[0].rows(),
            a_private: Density::new(a, private.clone()),
            b_public: Density::new(b, public),
            b_private: Density::new(b, private),
        })
    }

    /// One job, which points into `self`, the wires' values and those of a, b and c.
    pub(crate) fn assignment(&self, values: &[Fr], [a, b, c]: &[Vec<Fr>; 3]) -> Assignment<Fr> {
        let (public, private) = values.split_at(self.inputs);
        Assignment {
            a_aux_density: self.a_private.words.as_ptr().cast(),
            a_aux_bit_len: private.len(),
            a_aux_popcount: self.a_private.count,
            b_inp_density: self.b_public.words.as_ptr().cast(),
            b_inp_bit_len: public.len(),
            b_inp_popcount: self.b_public.count,
            b_aux_density: self.b_private.words.as_ptr().cast(),
            b_aux_bit_len: private.len(),
            b_aux_popcount: self.b_private.count,
            a: a.as_ptr(),
            b: b.as_ptr(),
            c: c.as_ptr(),
            // It pads to the domain on the device, so the zeros need not be uploaded.
            abc_size: self.rows,
            inp_assignment_data: public.as_ptr(),
            inp_assignment_size: public.len(),
            aux_assignment_data: private.as_ptr(),
            aux_assignment_size: private.len(),
        }
    }
}
