//! Counting basic elements in a packed stream (MPI 4.1, section 5.1.11).

use super::Datatype;
use super::node::Node;

impl Datatype {
    /// The basic elements in the first `bytes` of a packed stream, unless that cuts one.
    pub fn elements_in(&self, bytes: u64) -> Option<u64> {
        convert(self.node(), bytes, |node| node.size, |node| node.elements)
    }

    /// The packed bytes of the first `elements` basic elements, if there can be that many.
    pub fn bytes_of(&self, elements: u64) -> Option<u64> {
        convert(self.node(), elements, |node| node.elements, |node| node.size)
    }
}

/// Takes a prefix of the stream from one measure to another.
fn convert(
    mut node: &Node,
    mut rest: u64,
    from: fn(&Node) -> u64,
    to: fn(&Node) -> u64,
) -> Option<u64> {
    let mut total = 0u64;
    while rest != 0 {
        total = total.checked_add(rest.checked_div(from(node))?.checked_mul(to(node))?)?;
        rest %= from(node);
        if rest == 0 {
            break;
        }
        let mut parts = node.shape.parts();
        node = loop {
            let part = parts.next()?;
            let Some(beyond) = rest.checked_sub(part.count * from(part.node)) else {
                break part.node;
            };
            (rest, total) = (beyond, total.checked_add(part.count * to(part.node))?);
        };
    }
    Some(total)
}
