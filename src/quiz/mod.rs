//! Incident drills, graded by simulation.
