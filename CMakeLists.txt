cmake_minimum_required(VERSION 3.22)
project(isof C CXX)

option(ISOF_TESTS "Build the C++ tests instead of the Python package" OFF)
option(ISOF_SANITIZE "Build with ASan and UBSan" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
# Packing neighbouring fields into vectors goes through the stack, and stalls behind payloads' stores.
add_compile_options(-fno-tree-slp-vectorize)
if(ISOF_SANITIZE)
  add_compile_options(-O1 -g1 -Werror -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(OpenSSL 3.0 REQUIRED COMPONENTS Crypto)
find_package(Threads REQUIRED)
if(ISOF_TESTS)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
else()
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
  # A packet passes a dozen small functions in as many files.
  if(NOT DEFINED CMAKE_INTERPROCEDURAL_OPTIMIZATION)
    include(CheckIPOSupported)
    check_ipo_supported(RESULT CMAKE_INTERPROCEDURAL_OPTIMIZATION LANGUAGES CXX)
  endif()
endif()

# Reading these is about half of the time that a small file takes.
set(common_headers <algorithm> <array> <chrono> <condition_variable> <deque> <functional> <list> <map>
  <memory> <optional> <set> <span> <sstream> <stdexcept> <string> <thread> <unordered_map> <vector>)

# Reads the headers, and instantiates their templates, once for a whole target. List after APART
# any file that has a private name in common with another.
function(compile_as_one_file target)
  cmake_parse_arguments(PARSE_ARGV 1 files "" "" APART)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  set_property(SOURCE ${files_APART} PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

set(tools ${PROJECT_SOURCE_DIR}/tools)
set(wire_header ${PROJECT_BINARY_DIR}/generated/wire/layout.hpp)
file(GLOB wire_definition CONFIGURE_DEPENDS src/isof/_wire/*.py)
add_custom_command(
  OUTPUT ${wire_header}
  COMMAND Python::Interpreter -B ${tools}/generate_wire_header.py ${wire_header}
  DEPENDS ${tools}/generate_wire_header.py ${wire_definition})

file(GLOB library_sources CONFIGURE_DEPENDS
  cpp/wire/*.cpp cpp/crypto/*.cpp cpp/protocol/*.cpp cpp/io/*.cpp cpp/host/*.cpp cpp/node/*.cpp)
add_library(isof STATIC ${library_sources} ${wire_header})
target_include_directories(isof PUBLIC cpp cpp/include ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(isof PUBLIC OpenSSL::Crypto Threads::Threads)
compile_as_one_file(isof APART cpp/host/allocator.cpp cpp/host/stream.cpp)

if(ISOF_TESTS)
  enable_testing()
  add_subdirectory(cpp/tests)
  return()
endif()

find_package(nanobind CONFIG REQUIRED)
file(GLOB binding_sources CONFIGURE_DEPENDS cpp/python/*.cpp)
nanobind_add_module(_core NB_STATIC NOSTRIP NOMINSIZE ${binding_sources})
target_link_libraries(_core PRIVATE isof)
compile_as_one_file(_core APART cpp/python/node.cpp)
compile_as_one_file(nanobind-static)

file(GLOB worker_sources CONFIGURE_DEPENDS cpp/worker/*.cpp)
add_library(isof_worker STATIC ${worker_sources})
add_dependencies(isof_worker isof) # For the generated header.
target_include_directories(isof_worker PUBLIC cpp cpp/include ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(isof_worker PUBLIC ${CMAKE_DL_LIBS})
target_precompile_headers(isof_worker PRIVATE ${common_headers})
foreach(program worker confine card)
  add_executable(isof-${program} cpp/worker/programs/${program}.cpp)
  target_link_libraries(isof-${program} PRIVATE isof_worker)
  install(TARGETS isof-${program} DESTINATION isof)
endforeach()

file(GLOB partition_sources CONFIGURE_DEPENDS cpp/partition/*.cpp)
nanobind_add_module(_loops NB_STATIC NOSTRIP NOMINSIZE cpp/python/planner/module.cpp ${partition_sources})
target_include_directories(_loops PRIVATE cpp)
compile_as_one_file(_loops)
install(TARGETS _loops DESTINATION isof/planner)

include(cpp/libraries.cmake)

install(TARGETS _core DESTINATION isof)
install(DIRECTORY cpp/include DESTINATION isof)

set(add_one_sources cpp/kernels/add_one.c)
set(x25519_sources cpp/kernels/x25519/kernel.cpp)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  # The kernel calls these only on processors that have their instructions.
  list(APPEND x25519_sources cpp/kernels/x25519/avx2.cpp cpp/kernels/x25519/ifma.cpp)
  set_property(SOURCE cpp/kernels/x25519/avx2.cpp PROPERTY COMPILE_OPTIONS -mavx2)
  set_property(SOURCE cpp/kernels/x25519/ifma.cpp PROPERTY COMPILE_OPTIONS -mavx512f -mavx512ifma)
endif()
foreach(kernel add_one x25519)
  add_library(${kernel} MODULE ${${kernel}_sources})
  target_include_directories(${kernel} PRIVATE cpp cpp/include)
  set(description ${PROJECT_SOURCE_DIR}/cpp/kernels/${kernel}.json)
  set(image ${PROJECT_BINARY_DIR}/${kernel}.isof)
  add_custom_command(
    OUTPUT ${image}
    COMMAND Python::Interpreter -B ${tools}/pack_image.py
            ${description} $<TARGET_FILE:${kernel}> ${image}
    DEPENDS ${kernel} ${description} ${tools}/pack_image.py src/isof/_image/container.py)
  add_custom_target(${kernel}_image ALL DEPENDS ${image})
  install(FILES ${image} DESTINATION isof/images)
endforeach()
