//! The text of PMI-1, the protocol in which a launcher tells ranks about their job.

use core::fmt;

/// How deep the brackets of a process mapping may nest, which bounds the parser's stack.
const MAX_DEPTH: u32 = 16;

/// Text that is not PMI-1.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum PmiError {
    /// A line does not begin with `cmd=`.
    NoCommand,
    /// A process mapping is malformed at this byte.
    Mapping(usize),
}

impl fmt::Display for PmiError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoCommand => f.write_str("a PMI-1 line must begin with cmd="),
            Self::Mapping(at) => write!(f, "PMI_process_mapping is malformed at byte {at}"),
        }
    }
}

crate::impl_error!(PmiError);

/// One line: `cmd=NAME`, then `key=value` pairs in any order.
#[derive(Clone, Copy, Debug)]
pub struct Message<'a> {
    command: &'a str,
    pairs: &'a str,
}

impl<'a> Message<'a> {
    /// Reads a line, with or without its line ending.
    pub fn parse(line: &'a str) -> Result<Self, PmiError> {
        let line = line.trim().strip_prefix("cmd=").ok_or(PmiError::NoCommand)?;
        let (command, pairs) = line.split_once(' ').unwrap_or((line, ""));
        Ok(Self { command, pairs })
    }

    /// The name of the request or reply.
    pub fn command(&self) -> &'a str {
        self.command
    }

    /// The value of the first pair with this key.
    pub fn get(&self, key: &str) -> Option<&'a str> {
        self.pairs.split(' ').find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='))
    }

    /// The value of the first pair with this key, if it is a number of type `T`.
    pub fn number<T: core::str::FromStr>(&self, key: &str) -> Option<T> {
        self.get(key)?.parse().ok()
    }

    /// Whether a reply reports success. Launchers differ in which replies carry `rc=0`.
    pub fn succeeded(&self) -> bool {
        self.get("rc").is_none_or(|code| code == "0")
    }
}

/// Fills in the node of each rank from the value of `PMI_process_mapping`.
///
/// That is `(vector,LIST)`, repeated until every rank has a node. An item of a list is a node,
/// a block `(first node,nodes,ranks on each)`, or `[LIST]xCOUNT`.
pub fn parse_mapping(text: &str, nodes: &mut [u32]) -> Result<(), PmiError> {
    let mut parser = Mapping { text, at: 0, nodes, filled: 0 };
    parser.whole().ok_or(PmiError::Mapping(parser.at))
}

struct Mapping<'a> {
    text: &'a str,
    at: usize,
    nodes: &'a mut [u32],
    filled: usize,
}

impl Mapping<'_> {
    fn whole(&mut self) -> Option<()> {
        self.take("(vector,")?;
        self.list(0)?;
        self.take(")")?;
        self.repeat(0, usize::MAX);
        (self.at == self.text.len()).then_some(())
    }

    fn list(&mut self, depth: u32) -> Option<()> {
        self.item(depth)?;
        while self.take(",").is_some() {
            self.item(depth)?;
        }
        Some(())
    }

    fn item(&mut self, depth: u32) -> Option<()> {
        if depth < MAX_DEPTH && self.take("[").is_some() {
            let start = self.filled;
            self.list(depth + 1)?;
            self.take("]x")?;
            let times = self.count()?;
            self.repeat(start, times as usize);
        } else if self.take("(").is_some() {
            let first = self.number()?;
            self.take(",")?;
            let end = first.checked_add(self.count()?)?;
            self.take(",")?;
            let each = self.count()?;
            self.take(")")?;
            self.place((first..end).flat_map(|node| core::iter::repeat_n(node, each as usize)));
        } else {
            let node = self.number()?;
            self.place([node]);
        }
        Some(())
    }

    fn place(&mut self, nodes: impl IntoIterator<Item = u32>) {
        for (slot, node) in self.nodes[self.filled..].iter_mut().zip(nodes) {
            *slot = node;
            self.filled += 1;
        }
    }

    /// Extends what was placed from `start` on to `times` copies, or until all ranks have a node.
    fn repeat(&mut self, start: usize, times: usize) {
        let period = self.filled - start;
        let end = start.saturating_add(period.saturating_mul(times)).min(self.nodes.len());
        for rank in self.filled..end {
            self.nodes[rank] = self.nodes[rank - period];
        }
        self.filled = end;
    }

    fn take(&mut self, token: &str) -> Option<()> {
        self.text[self.at..].starts_with(token).then(|| self.at += token.len())
    }

    fn number(&mut self) -> Option<u32> {
        let rest = &self.text[self.at..];
        let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
        rest[..digits].parse().ok().inspect(|_| self.at += digits)
    }

    fn count(&mut self) -> Option<u32> {
        self.number().filter(|count| *count > 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replies_of_hydra_and_slurm_read_alike() {
        for line in ["cmd=barrier_out tag=0\n", "cmd=barrier_out rc=0\n", "cmd=barrier_out"] {
            let reply = Message::parse(line).unwrap();
            assert!(reply.command() == "barrier_out" && reply.succeeded());
        }
        let reply = Message::parse("cmd=get_result rc=-1 values=a value=b=c").unwrap();
        assert_eq!((reply.succeeded(), reply.get("value")), (false, Some("b=c")));
        assert!(Message::parse("rc=0 cmd=x").is_err());
    }

    #[test]
    fn mappings_give_each_rank_its_node() {
        for (text, expected) in [
            ("(vector,(0,2,2))", [0, 0, 1, 1, 0]),
            ("(vector,[(0,2,1)]x2,7)", [0, 1, 0, 1, 7]),
            ("(vector,(0,1,3),1)", [0, 0, 0, 1, 0]),
            ("(vector,2,[[0]x1,1]x4000000000)", [2, 0, 1, 0, 1]),
            ("(vector,(0,4000000000,4000000000))", [0; 5]),
        ] {
            let mut nodes = [9; 5];
            assert_eq!(parse_mapping(text, &mut nodes).map(|()| nodes), Ok(expected), "{text}");
        }
    }

    #[test]
    fn malformed_mappings_are_refused() {
        let deep = format!("(vector,{}", "[".repeat(100_000));
        for text in ["", "(vector,)", "(vector,(0,0,1))", "(vector,[1]x0)", "(vector,1)x", &deep] {
            assert!(parse_mapping(text, &mut [0; 4]).is_err(), "{text}");
        }
    }
}
