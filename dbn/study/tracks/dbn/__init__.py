"""The CD study of Rusiecki & Kordos (2015), and sweeps like it."""
