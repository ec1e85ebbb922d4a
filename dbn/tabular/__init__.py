"""One RBM over all columns of a table, each a categorical unit, on the back ends' primitives."""
