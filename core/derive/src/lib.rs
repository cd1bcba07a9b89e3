//! `#[derive(Element)]`. Programs get it from the crate `rondo`.
//!
//! The derived code only says where each field lies. The core does the copying.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DataEnum, DeriveInput, Error, Fields, Ident, Index, Path, Result, Type};
use syn::{parse_macro_input, parse_quote, parse_quote_spanned};

/// Lets messages and collectives carry a type, which must be `Copy`.
///
/// | It takes | If |
/// |---|---|
/// | a struct, with any `repr`, padding and generics | each field is an element, or an array or tuple of elements |
/// | an enum | no variant has fields, and it is one byte in size |
///
/// A receive can give the fields any combination of values, whether or not they are public. Where the
/// crate `rondo` has another name, or there is only the core, add `#[element(crate = rondo_core)]`.
#[proc_macro_derive(Element, attributes(element))]
pub fn derive_element(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    derive(parse_macro_input!(input)).unwrap_or_else(Error::into_compile_error).into()
}

/// The two items of an implementation, for a whole type or one of its fields.
struct Layout {
    /// An expression.
    is_pod: TokenStream,
    /// Statements, which use [`at`] and [`visitor`].
    visit: TokenStream,
}

fn at() -> Ident {
    Ident::new("__at", Span::mixed_site())
}

fn visitor() -> Ident {
    Ident::new("__visitor", Span::mixed_site())
}

fn derive(mut input: DeriveInput) -> Result<TokenStream> {
    let (name, root) = (&input.ident, crate_path(&input)?);
    let mut leaves = Leaves { root: &root, types: Vec::new() };
    let (Layout { is_pod, visit }, checks) = match &input.data {
        Data::Struct(it) => {
            let members = it.fields.members().map(|member| quote!(#member));
            let fields = members.zip(it.fields.iter().map(|field| &field.ty));
            (leaves.record(&parse_quote!(Self), fields)?, quote!())
        }
        Data::Enum(it) if input.generics.params.is_empty() => (choice(name, it)?, one_byte(name)),
        Data::Enum(_) => return Err(Error::new_spanned(name, AS_A_VALUE)),
        Data::Union(it) => {
            let why =
                "a union cannot be an element, because some of its bytes may be uninitialized";
            return Err(Error::new_spanned(it.union_token, why));
        }
    };
    // As bounds, they give one error for each field that is no element, and point at that field.
    let bounds = &mut input.generics.make_where_clause().predicates;
    bounds.push(parse_quote_spanned!(name.span()=> Self: ::core::marker::Copy + 'static));
    for leaf in leaves.types {
        let element = quote!(#root::Element).into_iter().map(|mut token| {
            token.set_span(token.span().located_at(leaf.span()));
            token
        });
        bounds.push(parse_quote_spanned!(leaf.span()=> #leaf: #(#element)*));
    }
    let (parameters, arguments, bounds) = input.generics.split_for_impl();
    let (at, visitor) = (at(), visitor());
    Ok(quote! {
        #checks

        #[automatically_derived]
        unsafe impl #parameters #root::Element for #name #arguments #bounds {
            const IS_POD: bool = #is_pod;

            #[inline(always)]
            fn visit(#at: usize, #visitor: &mut impl #root::FieldVisitor) {
                #visit
            }
        }
    })
}

fn crate_path(input: &DeriveInput) -> Result<Path> {
    let mut root = parse_quote!(::rondo);
    for attribute in input.attrs.iter().filter(|it| it.path().is_ident("element")) {
        attribute.parse_nested_meta(|option| {
            if !option.path.is_ident("crate") {
                return Err(option.error("the only option is `crate = PATH`"));
            }
            root = option.value()?.parse()?;
            Ok(())
        })?;
    }
    Ok(root)
}

/// Collects the types that must be elements themselves. Arrays and tuples are taken apart here, because
/// the core cannot implement the trait for them beside every `Pod`.
struct Leaves<'a> {
    root: &'a Path,
    types: Vec<&'a Type>,
}

impl<'a> Leaves<'a> {
    fn field(&mut self, ty: &'a Type) -> Result<Layout> {
        let (at, visitor, root) = (at(), visitor(), self.root);
        match ty {
            Type::Paren(it) => self.field(&it.elem),
            Type::Group(it) => self.field(&it.elem),
            Type::Tuple(it) => {
                let members = (0..).map(Index::from).map(|index| quote!(#index));
                self.record(ty, members.zip(&it.elems))
            }
            Type::Array(it) => {
                let (Layout { is_pod, visit }, item, len) =
                    (self.field(&it.elem)?, &it.elem, &it.len);
                let index = Ident::new("__index", Span::mixed_site());
                let visit = quote! {
                    if #is_pod {
                        #visitor.bytes(#at, ::core::mem::size_of::<#ty>());
                    } else {
                        for #index in 0usize..(#len) {
                            let #at = #at + #index * ::core::mem::size_of::<#item>();
                            #visit
                        }
                    }
                };
                Ok(Layout { is_pod, visit })
            }
            Type::Reference(_) | Type::Ptr(_) => Err(Error::new_spanned(
                ty,
                "an address means nothing to another rank: send the data",
            )),
            _ => {
                self.types.push(ty);
                let element = quote!(<#ty as #root::Element>);
                let visit = quote!(#element::visit(#at, #visitor););
                Ok(Layout { is_pod: quote!(#element::IS_POD), visit })
            }
        }
    }

    /// A struct or a tuple. It has no padding if the sizes of its fields add up to its own.
    fn record(
        &mut self,
        whole: &Type,
        fields: impl Iterator<Item = (TokenStream, &'a Type)>,
    ) -> Result<Layout> {
        let (at, mut are_pod, mut sizes, mut visits) = (at(), Vec::new(), Vec::new(), quote!());
        for (member, ty) in fields {
            let Layout { is_pod, visit } = self.field(ty)?;
            are_pod.push(is_pod);
            sizes.push(quote!(::core::mem::size_of::<#ty>()));
            visits.extend(quote!({
                let #at = #at + ::core::mem::offset_of!(#whole, #member);
                #visit
            }));
        }
        let is_pod = quote!(#(#are_pod &&)* ::core::mem::size_of::<#whole>() == 0 #(+ #sizes)*);
        Ok(Layout { is_pod, visit: visits })
    }
}

const AS_A_VALUE: &str = "an enum is an element only if it has variants, and no fields or generics: \
                          send this one as a serde value, with `send_value`";

/// An enum. One with a single variant may have no bytes at all.
fn choice(name: &Ident, choices: &DataEnum) -> Result<Layout> {
    if let Some(variant) = choices.variants.iter().find(|it| !matches!(it.fields, Fields::Unit)) {
        return Err(Error::new_spanned(variant, AS_A_VALUE));
    } else if choices.variants.is_empty() {
        return Err(Error::new_spanned(name, AS_A_VALUE));
    }
    let (at, visitor, names) = (at(), visitor(), choices.variants.iter().map(|it| &it.ident));
    let is_pod = quote!(::core::mem::size_of::<Self>() == 0);
    let visit = quote!(if !(#is_pod) { #visitor.one_of(#at, &[#(Self::#names),*]); });
    Ok(Layout { is_pod, visit })
}

fn one_byte(name: &Ident) -> TokenStream {
    quote_spanned! {name.span()=>
        const _: () = ::core::assert!(
            ::core::mem::size_of::<#name>() <= 1,
            "an enum is an element only if it is one byte in size: give it `#[repr(u8)]`"
        );
    }
}
