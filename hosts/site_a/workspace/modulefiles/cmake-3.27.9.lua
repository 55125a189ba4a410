help([[
CMake 3.27.9, with ctest and cpack.
]])

whatis("Name: cmake")
whatis("Version: 3.27.9")
whatis("Description: Cross-platform build system generator")

prepend_path("PATH", "/opt/sw/cmake/3.27.9-5hxw3na/bin")
