# shellcheck shell=bash
# Sourced by the other scripts, which then run in the top folder.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

export SPOTTER_ENVS=${SPOTTER_ENVS:-/var/tmp/spotter-envs}

heading() {
	printf '\n== %s\n' "$*"
}

die() {
	echo "$0: $*" >&2
	exit 1
}

# quietly COMMAND...: shows the output only if the command fails.
quietly() {
	local output
	output=$("$@" 2>&1) || die "$* failed:"$'\n'"$output"
}

packages_for() {
	local purpose
	for purpose; do
		sed -n "s/^$purpose  *//p" scripts/packages.txt
	done | tr -s ' ' '\n' | sort -u
}

# install_packages PURPOSE...: installs those of packages.txt that are missing.
install_packages() {
	local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=300)
	if ! command -v dpkg-query >/dev/null; then
		echo "This is not Debian: assuming that what scripts/packages.txt lists for '$*' is installed."
		return
	fi
	for package in $(packages_for "$@"); do
		[[ $(dpkg-query -W -f '${db:Status-Status} ' "$package" 2>/dev/null) =~ (^| )installed ]] ||
			missing+=("$package")
	done
	((${#missing[@]})) || return 0

	heading "Installing ${missing[*]}"
	if ((EUID != 0)); then
		command -v sudo >/dev/null || die "there is no sudo; as root, run: apt-get install ${missing[*]}"
		apt=(sudo "${apt[@]}")
	fi
	quietly "${apt[@]}" update
	quietly "${apt[@]}" install -y --no-install-recommends "${missing[@]}"
}

# configure_in FOLDER [OPTION...]
configure_in() {
	local folder=$1
	shift
	quietly autoreconf --install
	mkdir -p "$folder"
	(cd "$folder" && ../configure --quiet "$@")
}

# Builds build/spotter. A folder that is already configured keeps its options.
build() {
	heading "Building"
	[[ -f build/Makefile ]] || configure_in build
	quietly make -C build -j"$(nproc)"
}

# build_sanitized GOAL...: one build, in build-sanitizers, serves the tests and the fuzzer.
build_sanitized() {
	[[ -f build-sanitizers/Makefile ]] || configure_in build-sanitizers --enable-sanitizers \
		CC=clang CFLAGS='-g -O1 -fsanitize=fuzzer-no-link'
	quietly make -C build-sanitizers -j"$(nproc)" "$@"
}

run_pytest() {
	PYTHONDONTWRITEBYTECODE=1 /usr/bin/python3 -m pytest --quiet "$@"
}
