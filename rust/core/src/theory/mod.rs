//! What theory says of a model.
