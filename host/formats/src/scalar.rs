//! Scalars as files hold them.

use proofrack_plugin_api::Scalar;

pub(crate) fn is_below(value: &Scalar, modulus: &Scalar) -> bool {
    value.limbs.iter().rev().lt(modulus.limbs.iter().rev())
}

pub(crate) fn scalar_from_le(bytes: &[u8]) -> Scalar {
    Scalar { limbs: bytemuck::pod_read_unaligned::<[u64; 4]>(bytes).map(u64::from_le) }
}
