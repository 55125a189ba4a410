help([[
PETSc 3.18.6: real scalars, double precision, OpenMP, built without MPI.

Kept for the installed tidal2d modules.
]])

whatis("Name: petsc")
whatis("Version: 3.18.6")
whatis("Description: Sparse linear and nonlinear solvers")

depends_on("gcc/13.2.0")

local root = "/opt/sw/petsc/3.18.6-d7mh2xa"
prepend_path("LD_LIBRARY_PATH", pathJoin(root, "lib"))
prepend_path("PKG_CONFIG_PATH", pathJoin(root, "lib/pkgconfig"))
setenv("PETSC_DIR", root)
