//! Observations in; figures, check results and a verdict out.
