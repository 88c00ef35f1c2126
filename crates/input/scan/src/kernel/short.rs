//! Searching a short text, for which choosing a kernel at run time would cost more than the search.

const SHORT: usize = 32;

/// The place of the first of either byte.
#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
#[allow(unsafe_code)]
#[inline(always)]
pub(crate) fn first_of(text: &[u8; SHORT], [one, other]: [u8; 2]) -> Option<usize> {
    use std::arch::x86_64::*;
    // SAFETY: SSE2 is enabled. The two loads need no alignment, and cover exactly the text's 32 bytes.
    let from = |at| unsafe {
        let half = _mm_loadu_si128(text.as_ptr().add(at).cast());
        let places = |needle: u8| _mm_cmpeq_epi8(half, _mm_set1_epi8(needle as i8));
        _mm_movemask_epi8(_mm_or_si128(places(one), places(other))) as u32
    };
    let found = from(0) | from(16) << 16;
    (found != 0).then_some(found.trailing_zeros() as usize)
}

#[cfg(not(all(target_arch = "x86_64", target_feature = "sse2")))]
#[inline(always)]
pub(crate) fn first_of(text: &[u8; SHORT], [one, other]: [u8; 2]) -> Option<usize> {
    memchr::memchr2(one, other, text)
}
