//! The change of a key's basis that [`QUOTIENT_PREPARED`](proofrack_plugin_api::extension::QUOTIENT_PREPARED)
//! needs. The names are those of [`extension::Preparation`](proofrack_plugin_api::extension::Preparation).

mod columns;
mod endomorphism;
mod multiplier;
mod transform;

pub(crate) use endomorphism::Endomorphism;

use crate::curves::CurveFields;
use crate::field::{Field, Fp, Prime};
use crate::mapped_array::MappedArray;
use crate::ntt::{Domain, Steps, Weights};
use crate::packed::{Lanes, Single};
use crate::point::Affine;
use crate::prover::{check_memory, phase, read_points};
use crate::quotient::Coset;
use crate::wires::{Coefficients, check_reduced};
use columns::Columns;
use proofrack_plugin_api::{Call, Error, Key, Preparation, Query, Result, abi};
use rayon::prelude::*;
use std::sync::atomic::{AtomicU32, Ordering};
use transform::PointVectors;

type Fr<C> = Fp<<C as CurveFields>::Order, 4>;
/// They are [stored](crate::packed) for the lanes.
type Points<C> = MappedArray<Affine<<C as CurveFields>::G1>>;

/// D and E are indexed as one list, by 31 bits.
const MAX_LOG_DOMAIN: u32 = 30;

/// The points that are handed over between two checks for a stop.
const POINTS_IN_A_WRITE: usize = 1 << 16;

pub(crate) fn run<C: CurveFields>(lanes: Lanes, task: Preparation<'_>, call: Call<'_>) -> Result<()> {
    let (key, stop) = (task.key(), &|| call.check_stop());
    let (size, monomial) = (key.domain(), key.quotient_form() == abi::QUOTIENT_MONOMIAL);
    if key.log_domain() > MAX_LOG_DOMAIN {
        return Err(Error::unsupported(format!("preparing a key of more than 2^{MAX_LOG_DOMAIN} rows")));
    }
    let terms = key.matrices()[1].wires.len() + task.matrix_c().wires.len();
    check_memory((6 * size + 2 * key.wires()) * size_of::<Affine<C::G1>>() + 8 * terms)?;
    check_reduced::<C::Order>(task.coefficients())?;
    let coset = Coset::<Fr<C>>::new(key.log_domain(), &key.root_of_unity(), &key.coset_shift())?;

    // A pass multiplies half of a vector's points, or all: one for each level of a transform, and a few more.
    let (passes, done) = (key.log_domain() * if monomial { 4 } else { 5 } + 8, AtomicU32::new(0));
    let after_pass =
        &|| task.progress(f64::from(done.fetch_add(1, Ordering::Relaxed) + 1) / f64::from(passes));
    let vectors = PointVectors::<C>::new(lanes, size, coset.root, stop, after_pass);
    let over_n = coset.size_inverse;

    // M/n², so that the inverse transforms below need no factor.
    let scaled = phase(call, c"monomial basis", || {
        let mut points: Points<C> = MappedArray::zeros(size, "the points of H")?;
        read_points(lanes, key, Query::H, &mut points[..key.query_len(Query::H)], call)?;
        if monomial {
            return vectors.times(points, |_| over_n.square());
        }
        let factor = coset.vanishing * over_n.square();
        vectors.times(vectors.forward(points)?, |k| factor * coset.shift.power(&[k as u64]))
    })?;
    let lambda = phase(call, c"new H", || vectors.backward(scaled.duplicate()?))?;
    write::<C>(lanes, task, Query::H, &lambda, call)?;

    let minus_k = |k| Fp::ZERO - Fr::<C>::from_integer(k);
    let minus_d = phase(call, c"rows of C", || vectors.backward(vectors.times(scaled, minus_k)?))?;
    let e = phase(call, c"rows of B", || {
        let alpha = constant_column::<C::Order>(key)?;
        let mut theta_alpha = alpha.duplicate()?.reuse::<Single<Fr<C>>>(size);
        let degrees = Weights::arithmetic(coset.log_size, Fp::ZERO, over_n);
        Domain::new(coset.log_size, Fp::ONE, coset.root).transform(
            &mut theta_alpha,
            Steps::Both,
            Some(&degrees),
        );
        let transformed = vectors.forward(vectors.times(lambda.duplicate()?, |row| alpha[row])?)?;
        let spread = vectors.backward(vectors.times(transformed, |k| Fp::from_integer(k) * over_n)?)?;
        vectors.sum(vectors.times(lambda, |row| theta_alpha[row].0)?, &spread)
    })?;

    let l = phase(call, c"new L", || {
        let mut rows: Points<C> = MappedArray::zeros(2 * size, "the points of the rows")?;
        rows[..size].copy_from_slice(&minus_d);
        rows[size..].copy_from_slice(&e);
        drop((minus_d, e));
        let matrices = [(task.matrix_c(), task.coefficients()), (key.matrices()[1], key.coefficients())];
        let sums = Columns::new(matrices, size, key.wires())?.times::<C>(lanes, &rows, stop)?;
        vectors.sum(sums, &l_of_every_wire::<C>(lanes, key, call)?)
    })?;
    write::<C>(lanes, task, Query::L, &l, call)?;
    task.progress(1.0);
    Ok(())
}

/// α: wire 0's column of A, padded to the domain.
fn constant_column<M: Prime<4>>(key: Key<'_>) -> Result<MappedArray<Fp<M, 4>>> {
    let (a, dictionary) = (key.matrices()[0], Coefficients::<M>::new(key.coefficients())?);
    let mut column = MappedArray::zeros(key.domain(), "the constant terms")?;
    column.par_iter_mut().zip(a.row_offsets.par_windows(2)).for_each(|(value, ends)| {
        let terms = (ends[0] as usize..ends[1] as usize).filter(|&term| a.wires[term] == 0);
        *value = terms.fold(Fp::ZERO, |sum, term| sum + dictionary.montgomery[a.coefficients[term] as usize]);
    });
    Ok(column)
}

/// The old L, with infinity for each wire that has no point in it.
fn l_of_every_wire<C: CurveFields>(lanes: Lanes, key: Key<'_>, call: Call<'_>) -> Result<Points<C>> {
    let mut listed: Points<C> = MappedArray::zeros(key.query_len(Query::L), "the points of L")?;
    read_points(lanes, key, Query::L, &mut listed, call)?;
    let mut all: Points<C> = MappedArray::zeros(key.wires(), "the points of L")?;
    key.query_wires(Query::L).iter().zip(&*listed).for_each(|(wire, &point)| all[wire] = point);
    Ok(all)
}

fn write<C: CurveFields>(
    lanes: Lanes,
    task: Preparation<'_>,
    query: Query,
    points: &Points<C>,
    call: Call<'_>,
) -> Result<()> {
    points.chunks(POINTS_IN_A_WRITE).enumerate().try_for_each(|(index, part)| {
        call.check_stop()?;
        let mut part = part.to_vec();
        lanes.decode_all(&mut part);
        task.write_points(query, index * POINTS_IN_A_WRITE, bytemuck::cast_slice(&part))
    })
}
