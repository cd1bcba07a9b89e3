//! Any text is refused by a setting, or gives a value that is shown in a form that reads back.
#![no_main]

use rondo_core::settings::Settings;

libfuzzer_sys::fuzz_target!(|text: &str| {
    Settings::nearest(text);
    for row in Settings::rows() {
        let (mut first, mut second) = (Settings::default(), Settings::default());
        if row.set(&mut first, text) {
            assert!(row.set(&mut second, &row.value(&first).to_string()));
            assert_eq!(first, second);
        } else if let Some(suggestion) = row.nearest(text) {
            assert!(row.set(&mut second, &suggestion.to_string()));
        }
    }
});
