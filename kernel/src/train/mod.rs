//! What the trainers do for each byte or token.
