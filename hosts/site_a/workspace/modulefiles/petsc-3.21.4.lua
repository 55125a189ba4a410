help([[
PETSc 3.21.4: real scalars, double precision, OpenMP, built without MPI.
Installed 2026-02-17. Maintained by swadmin.

Building against it
This is a prefix install, so PETSC_ARCH stays empty. Give build systems the
prefix that this module sets as PETSC_DIR.

Coming from 3.18
Code has to be recompiled, as the libraries are not binary compatible.
The GAMG preconditioner has new defaults, so iteration counts may differ.

]])

whatis("Name: petsc")
whatis("Version: 3.21.4")
whatis("Description: Sparse linear and nonlinear solvers")

depends_on("gcc/13.2.0")

local root = "/opt/sw/petsc/3.21.4-v5ng4rt"
prepend_path("LD_LIBRARY_PATH", pathJoin(root, "lib"))
prepend_path("PKG_CONFIG_PATH", pathJoin(root, "lib/pkgconfig"))
setenv("PETSC_DIR", root)
