//! Addresses, sizes, bounds, and the counts in a status (MPI 4.1, 3.2.5 and 5.1.5 to 5.1.11).

use super::Type;
use crate::frame::*;

pub fn get_address(location: Choice, address: Out<i64>) -> Result {
    address.set(location.address.expose_provenance() as i64);
    Ok(())
}

pub fn aint_add(base: i64, displacement: i64) -> i64 {
    base.wrapping_add(displacement)
}

pub fn aint_diff(first: i64, second: i64) -> i64 {
    first.wrapping_sub(second)
}

pub fn type_size(datatype: &Type, size: OutCount) -> Result {
    size.set(datatype.layout.size());
    Ok(())
}

pub fn type_get_extent(datatype: &Type, lb: Out<i64>, extent: Out<i64>) -> Result {
    type_lb(datatype, lb)?;
    type_extent(datatype, extent)
}

pub fn type_get_true_extent(datatype: &Type, lb: Out<i64>, extent: Out<i64>) -> Result {
    lb.set(datatype.layout.true_lb());
    extent.set(datatype.layout.true_extent());
    Ok(())
}

pub fn type_extent(datatype: &Type, extent: Out<i64>) -> Result {
    extent.set(datatype.layout.extent());
    Ok(())
}

pub fn type_lb(datatype: &Type, lb: Out<i64>) -> Result {
    lb.set(datatype.layout.lb());
    Ok(())
}

pub fn type_ub(datatype: &Type, ub: Out<i64>) -> Result {
    ub.set(datatype.layout.lb() + datatype.layout.extent());
    Ok(())
}

#[inline]
pub fn get_count(status: StatusFields, datatype: &Type, count: OutCount) -> Result {
    let (bytes, size) = (status.length().get().bytes, datatype.layout.size());
    set_or_undefined(count, bytes.is_multiple_of(size).then(|| bytes / size.max(1)))
}

pub fn get_elements(status: StatusFields, datatype: &Type, count: OutCount) -> Result {
    set_or_undefined(count, datatype.layout.elements_in(status.length().get().bytes))
}

#[inline]
fn set_or_undefined(count: OutCount, value: Option<u64>) -> Result {
    match value {
        Some(value) => count.set(value),
        None => count.set_undefined(),
    }
    Ok(())
}

pub fn status_set_elements(status: StatusFields, datatype: &Type, count: u64) -> Result {
    let bytes = datatype.layout.bytes_of(count).filter(|&bytes| bytes <= i64::MAX as u64);
    let bytes =
        bytes.ok_or_else(|| error!(ERR_COUNT, "no message of the type has {count} elements"))?;
    status.length().set(Length { bytes, ..status.length().get() });
    Ok(())
}
