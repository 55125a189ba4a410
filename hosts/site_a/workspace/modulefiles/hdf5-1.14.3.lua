help([[
HDF5 1.14.3, serial, with the C and Fortran interfaces and the deflate filter.
Site default since 2026-03-02. Maintained by swadmin.

Site defaults
File locking is off, because Lustre is mounted without flock.
Files written with 1.12 can be read unchanged.

Memory
Compressed datasets are staged in memory chunk by chunk before they are written, and
that counts against the job's --mem. Allow about a third on top of the application's
working set. This is the same as in 1.12.

]])

whatis("Name: hdf5")
whatis("Version: 1.14.3")
whatis("Description: Hierarchical Data Format library and tools")

depends_on("gcc/13.2.0")

local root = "/opt/sw/hdf5/1.14.3-zq3u5lc"
prepend_path("PATH", pathJoin(root, "bin"))
prepend_path("LD_LIBRARY_PATH", pathJoin(root, "lib"))
prepend_path("CMAKE_PREFIX_PATH", root)
setenv("HDF5_ROOT", root)
setenv("HDF5_USE_FILE_LOCKING", "FALSE")
