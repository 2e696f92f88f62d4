#!/usr/bin/env bash
# Builds an archive for each target, a deb and an rpm for those of Linux, and their checksums. 'make dist' runs it.
# Usage: dist.sh NFPM VERSION FOLDER OS/ARCH...
set -euo pipefail
umask 022
export CGO_ENABLED=0 LC_ALL=C TZ=UTC

nfpm=$(realpath "$1") version=$2 out=$(realpath -m "$3")
shift 3
cd "$(dirname "$0")/.."
PACKAGE_VERSION=$(packaging/version.sh "$version")
# Every file gets this time, so that a commit always gives the same bytes.
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}
export PACKAGE_VERSION SOURCE_DATE_EPOCH

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$out" "$work/common/completions" "$work/out"

# build OS ARCH FOLDER
build() {
	GOOS=$1 GOARCH=$2 go build -trimpath -buildvcs=false \
		-ldflags "-s -w -X github.com/millrace/millrace/agent/cli.version=$version" -o "$3/" ./agent
}

# third_party_licenses OS ARCH
third_party_licenses() {
	echo "Millrace's binary holds Go's runtime and these modules. 'go mod download MODULE@VERSION' fetches the source of each."
	GOOS=$1 GOARCH=$2 go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}}@{{.Version}} {{.Dir}}{{end}}{{end}}' ./agent |
		sort -u | while read -r module dir; do
		printf '\n======== %s\n\n' "$module"
		find "$dir" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) -print0 | sort -z | xargs -0r cat
	done
}

# archive OS NAME, in the folder that holds NAME
archive() {
	if [[ $1 == windows ]]; then
		find "$2" | sort | zip -qX "$work/out/$2.zip" -@
	else
		tar --sort=name --owner=0 --group=0 --numeric-owner -c "$2" | gzip -n >"$work/out/$2.tar.gz"
	fi
}

build "$(go env GOHOSTOS)" "$(go env GOHOSTARCH)" "$work/host"
for shell in bash zsh fish; do
	"$work/host/agent" completion $shell >"$work/common/completions/agent.$shell"
done
cp -r LICENSE README.md docs examples/monitoring/alerts.yml "$work/common"

for target in "$@"; do
	os=${target%/*} arch=${target#*/}
	name=millrace_${PACKAGE_VERSION}_${os}_$arch
	echo "building $name"
	cp -r "$work/common" "$work/$name"
	build "$os" "$arch" "$work/$name"
	third_party_licenses "$os" "$arch" >"$work/$name/THIRD-PARTY-LICENSES"
	[[ $os != linux ]] || cp -r packaging/linux "$work/$name"
	chmod -R u=rwX,go=rX "$work/$name"
	find "$work/$name" -exec touch -d "@$SOURCE_DATE_EPOCH" {} +
	if [[ $os == linux ]]; then
		for format in deb rpm; do
			(cd "$work/$name" && PACKAGE_ARCH=$arch "$nfpm" package -f linux/nfpm.yaml -p $format -t "$work/out" >/dev/null)
		done
	fi
	(cd "$work" && archive "$os" "$name")
done

(cd "$work/out" && sha256sum millrace* >SHA256SUMS)
cp "$work"/out/* "$out"
cat "$out/SHA256SUMS"
