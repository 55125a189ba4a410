help([[
tidal2d 2.4.1: depth-averaged tide and surge solver (OpenMP, one node).
Usage: tidal2d --params FILE --out DIR

Support
Site default since 2026-03-02. Maintained by swadmin.
Support ends on 2026-09-30, when the module will be removed.

Known problems
Cells that dry and flood again within one step can give a NaN in strong surges.
The fix is in 2.5.0, which is not installed centrally.

]])

whatis("Name: tidal2d")
whatis("Version: 2.4.1")
whatis("Description: Depth-averaged tide and surge solver")

depends_on("gcc/13.2.0", "hdf5/1.14.3", "petsc/3.18.6")

prepend_path("PATH", "/opt/sw/tidal2d/2.4.1-t4ys7pf/bin")
setenv("OMP_PROC_BIND", "close")
