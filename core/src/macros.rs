//! Macros that every layer may use.

/// Makes a type an error whose `Debug` form is its sentence too, because that is the form in which
/// Rust prints what `main` returns.
#[doc(hidden)]
#[macro_export]
macro_rules! impl_error {
    ($type:ty) => {
        impl ::core::error::Error for $type {}

        impl ::core::fmt::Debug for $type {
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                ::core::fmt::Display::fmt(self, f)
            }
        }
    };
}
