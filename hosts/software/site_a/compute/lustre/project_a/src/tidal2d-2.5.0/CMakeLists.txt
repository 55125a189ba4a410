cmake_minimum_required(VERSION 3.24)
project(tidal2d VERSION 2.5.0 LANGUAGES C Fortran)
find_package(PETSc 3.20 REQUIRED)
