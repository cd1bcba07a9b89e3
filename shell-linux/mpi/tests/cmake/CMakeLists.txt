cmake_minimum_required(VERSION 3.20)
project(sum C CXX)
find_package(MPI 4.1 REQUIRED)
enable_testing()

configure_file(sum.c sum.cpp COPYONLY)
add_executable(sum_C sum.c)
add_executable(sum_CXX ${CMAKE_BINARY_DIR}/sum.cpp)

foreach(language C CXX)
  target_link_libraries(sum_${language} MPI::MPI_${language})
  target_compile_options(sum_${language} PRIVATE -Wall -Wextra -pedantic -Werror)
  add_test(NAME ${language}
    COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 4 $<TARGET_FILE:sum_${language}>)
  set_tests_properties(${language} PROPERTIES PASS_REGULAR_EXPRESSION "^Rondo .*: 4 ranks sum to 10")
endforeach()
