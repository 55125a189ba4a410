help([[
HDF5 1.12.2, serial, with the C and Fortran interfaces.

Kept for tidal2d/2.3.2. The site default has been hdf5/1.14.3 since 2026-03-02.
]])

whatis("Name: hdf5")
whatis("Version: 1.12.2")
whatis("Description: Hierarchical Data Format library and tools")

depends_on("gcc/13.2.0")

local root = "/opt/sw/hdf5/1.12.2-ow4ftj6"
prepend_path("PATH", pathJoin(root, "bin"))
prepend_path("LD_LIBRARY_PATH", pathJoin(root, "lib"))
prepend_path("CMAKE_PREFIX_PATH", root)
setenv("HDF5_ROOT", root)
setenv("HDF5_USE_FILE_LOCKING", "FALSE")
