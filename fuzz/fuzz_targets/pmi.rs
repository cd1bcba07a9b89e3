//! Any text is refused by the PMI-1 parser, or read the same way for every size of job.
#![no_main]

use rondo_core::pmi::{Message, parse_mapping};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(message) = Message::parse(text) {
        assert!(text.contains(&format!("cmd={}", message.command())));
        assert!(message.get("value").is_none_or(|value| text.contains(&format!(" value={value}"))));
        assert!(message.succeeded() || text.contains(" rc="));
    }
    let mapping = format!("(vector,{text})");
    let (mut few, mut many) = ([0; 7], [u32::MAX; 64]);
    let parsed = parse_mapping(&mapping, &mut few);
    assert_eq!(parsed, parse_mapping(&mapping, &mut many));
    assert!(parsed.is_err() || few == many[..7]);
});
