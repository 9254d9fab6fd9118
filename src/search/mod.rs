//! Many runs of one scenario: sweeps, and the search for the first value that passes.
