help([[
tidal2d 2.3.2: depth-averaged tide and surge solver (OpenMP, one node).

Superseded by tidal2d/2.4.1. Support ends on 2026-03-31.
]])

whatis("Name: tidal2d")
whatis("Version: 2.3.2")
whatis("Description: Depth-averaged tide and surge solver")

depends_on("gcc/13.2.0", "hdf5/1.12.2", "petsc/3.18.6")

prepend_path("PATH", "/opt/sw/tidal2d/2.3.2-j3ce6wb/bin")
setenv("OMP_PROC_BIND", "close")
