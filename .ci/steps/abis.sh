#!/usr/bin/env bash
# Compares every constant, type size and prototype of each ABI with an installed library's.
set -euo pipefail
# shellcheck source=shell-linux/mpi/tests/lib.sh
source shell-linux/mpi/tests/lib.sh
export LC_ALL=C

conda_env mpich mpich=5.0
conda_env openmpi5 openmpi=5.0
debian_open_mpi
prefix=$("$RONDO" prefix)
mkdir "$SCRATCH/open_mpi"
cargo run --quiet --package rondo-abi --example open_mpi_header >"$SCRATCH/open_mpi/mpi.h"
cd "$SCRATCH"

# The names that a header has, as macros or otherwise.
names_in() { cc -E -dD "$@" -xc /dev/null | grep -oE '\bP?MPIX?_\w+' | sort -u; }

# agree OURS THEIRS LIBRARY MAY_LACK [FLAG...]: two headers. Theirs may lack the names that match
# MAY_LACK. A constant that is the address of one of LIBRARY's objects is compared by its symbol.
agree() {
  local our_flags=(-include "$1") their_flags=(-I"${2%/*}" "${@:5}" -include "$2") name
  names_in "${their_flags[@]}" >their-names
  awk '$1 == "#define" && NF > 2 && $2 ~ /^MPI/ { print $2 }' "$1" | sort >constants
  if comm -23 constants their-names | grep -vxE "$4"; then return 1; fi
  {
    cat <<'END'
#include <dlfcn.h>
#include <stddef.h>
#include <stdio.h>
static void show(const char *name, long value) {
    Dl_info found;
    if (dladdr((void *)value, &found)) printf("%s %s\n", name, found.dli_sname);
    else printf("%s %ld\n", name, value);
}
#define SHOW(it) show(#it, (long)(it));
int main(void) {
END
    # Open MPI's predefined callbacks each have a symbol.
    comm -12 constants their-names | grep -vxE "$4" | sed 's/.*/SHOW(&)/'
    for name in Status F08_status Aint Count Offset Fint Comm Datatype Errhandler File Group Info \
      Message Op Request Session Win T_enum T_cb_safety; do
      if grep -qx "MPI_$name" their-names; then echo "SHOW(sizeof(MPI_$name)) SHOW(_Alignof(MPI_$name))"; fi
    done
    printf 'SHOW(offsetof(MPI_Status, MPI_%s))\n' SOURCE TAG ERROR
    echo '}'
  } >constants.c
  cc -w -D_GNU_SOURCE "${our_flags[@]}" constants.c "$3" "-Wl,-rpath,${3%/*}" -o ours
  cc -w -D_GNU_SOURCE "${their_flags[@]}" constants.c "$3" "-Wl,-rpath,${3%/*}" -o theirs
  diff <(./ours) <(./theirs)

  # C refuses a declaration that differs from an earlier one.
  grep -E '^\w+ P?MPIX?_\w+\(.*\);$' "$1" | grep -Ff <(sed 's/.*/ &(/' their-names) |
    sed -E 's/ (\w+)\(/ (\1)(/' >prototypes.c
  cc -fsyntax-only -w "${their_flags[@]}" prototypes.c
  echo "${2#"$TOOLS"/}: $(./ours | wc -l) constants and sizes, and $(wc -l <prototypes.c) prototypes agree"
}

functions_of() { nm -D --defined-only "$1" | awk '$2 ~ /[TW]/ && $3 ~ /^P?MPI_[A-Z][a-z_]/ { print $3 }' | sort; }

# has_all OURS THEIRS: two libraries.
has_all() { ! comm -13 <(functions_of "$1") <(functions_of "$2") | grep .; }

mpich=$TOOLS/mpich
agree "$prefix/include/mpi.h" "$mpich/include/mpi.h" "$prefix/lib/libmpi.so.12" MPI_INCLUDED
has_all "$prefix/lib/libmpi.so.12" "$mpich/lib/libmpi.so.12"

standard=$prefix/include/mpi_abi/mpi.h
agree "$standard" "$mpich/include/mpi_abi.h" "$prefix/lib/libmpi_abi.so.1" MPI_INCLUDED
has_all "$prefix/lib/libmpi_abi.so.1" "$mpich/lib/libmpi_abi.so.1"
# Nor does our header lack anything of the standard's.
if comm -13 <(names_in -include "$standard") their-names | grep -vE 'MPIX_|_ABI|_t$'; then exit 1; fi

ours=$prefix/lib/openmpi/libmpi.so.40
debian=$TOOLS/openmpi4/usr/lib/x86_64-linux-gnu
for root in "$TOOLS/openmpi5" "$debian/openmpi"; do
  lacks='MPI_BUFFER_AUTOMATIC|MPI_CONVERSION_FN_NULL_C|MPI_\w*(DUP|COPY|DELETE)_FN'
  lacks+='|MPI_(COMPLEX4|REAL2|INTEGER16)|MPIX_C_FLOAT16'
  if [[ $root == "$debian"* ]]; then
    lacks+='|MPI_(F_\w+|COMBINER_\w+_INTEGER|MAX_\w+_LEN|COMM_TYPE_HW_\w+|SESSION_NULL|LB|UB)'
    lacks+='|MPI_ERR(ORS_ABORT|_SESSION|_PROC_ABORTED|_VALUE_TOO_LARGE)'
  fi
  # Open MPI leaves out a const here and there, which changes nothing for a binary.
  agree open_mpi/mpi.h "$root/include/mpi.h" "$ours" "$lacks" -DOMPI_OMIT_MPI1_COMPAT_DECLS=0 -Dconst=
  theirs=$root/lib/libmpi.so.40
  [[ -e $theirs ]] || theirs=$debian/libmpi.so.40
  has_all "$ours" "$theirs"

  # An executable has room for exactly as much of each object as Open MPI's has.
  sizes() { nm -DS --defined-only "$1" | awk '$4 ~ /^ompi_/ { print $4, $2 }' | sort; }
  join <(sizes "$ours") <(sizes "$theirs") | awk '$2 != $3 { print; bad = 1 } END { exit bad || NR < 100 }'

  # Each handle has the integer that Open MPI's mpif.h gives it.
  sed -nE 's/^ *parameter \((\w+)=([0-9]+)\)/\1 \2/p' "$root"/include/mpif-{,io-}handles.h | sort >integers
  sed -nE 's/^#define (\w+) \(\(MPI_(\w+)\)\(void.*/\1 \2/p' open_mpi/mpi.h | sed 's/Datatype$/Type/' | sort |
    join - integers | awk '{ print "if (MPI_" $2 "_c2f(" $1 ") != " $3 ") return puts(\"" $1 "\");" }' >checks
  (($(wc -l <checks) > 90))
  printf '#include <stdio.h>\nint main(void) {\n%s\n}\n' "$(cat checks)" |
    cc -include open_mpi/mpi.h -xc - -xnone "$ours" "-Wl,-rpath,${ours%/*}" -o integers
  ./integers
done
