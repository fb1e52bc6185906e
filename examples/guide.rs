//! Has the tests compile the code in the embedding guide.
#![cfg_attr(doctest, doc = include_str!("../docs/embedding.md"))]
