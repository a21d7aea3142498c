"""One module for each conversion. All give static shapes, and name the tensors i0, i1, ... and o0, o1, ...."""
