# cmake -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
cmake_minimum_required(VERSION 3.18)
project(tirc_examples C)

find_program(TIRC tirc REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(runtime REQUIRED IMPORTED_TARGET tirc-runtime)
pkg_check_modules(compiler REQUIRED IMPORTED_TARGET tirc-compiler)

set(kernel ${CMAKE_CURRENT_SOURCE_DIR}/../kernels/saxpy.tir)
foreach(output saxpy.svm saxpy.o saxpy.h)
  add_custom_command(OUTPUT ${output} COMMAND ${TIRC} ${kernel} -o ${output} DEPENDS ${kernel} VERBATIM)
endforeach()

add_custom_target(module ALL DEPENDS saxpy.svm)
add_executable(bytecode bytecode.c)
target_link_libraries(bytecode PkgConfig::runtime)

add_executable(native native.c saxpy.o saxpy.h)
target_include_directories(native PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(native PkgConfig::runtime)

add_executable(jit jit.c)
target_link_libraries(jit PkgConfig::compiler)
