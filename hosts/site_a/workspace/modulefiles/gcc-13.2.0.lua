help([[
GNU Compiler Collection 13.2.0: gcc, g++ and gfortran.
All current libraries on tern are built with this compiler.
]])

whatis("Name: gcc")
whatis("Version: 13.2.0")
whatis("Description: GNU C, C++ and Fortran compilers")

family("compiler")

local root = "/opt/sw/gcc/13.2.0-k2vd7qe"
prepend_path("PATH", pathJoin(root, "bin"))
prepend_path("LD_LIBRARY_PATH", pathJoin(root, "lib64"))
setenv("CC", pathJoin(root, "bin/gcc"))
setenv("CXX", pathJoin(root, "bin/g++"))
setenv("FC", pathJoin(root, "bin/gfortran"))
