#!/usr/bin/env bash
# Prints what 'git describe' gives, or a release's name, as a version that dpkg and rpm take and order rightly.
#   v1.2.3 → 1.2.3    v1.2.3-rc.1 → 1.2.3~rc.1    v1.2.3-4-gabc1234 → 1.2.3+4.gabc1234
#   abc1234, before the first tag → 0.0.0+COMMITS.gabc1234
set -euo pipefail

version=${1%-dirty}
dirty=''
[[ $version == "$1" ]] || dirty=+dirty

since_tag=''
if [[ $version =~ ^(.+)-([0-9]+)-(g[0-9a-f]+)$ ]]; then
	version=${BASH_REMATCH[1]} since_tag="+${BASH_REMATCH[2]}.${BASH_REMATCH[3]}"
elif [[ $version =~ ^[0-9a-f]{7,}$ ]]; then
	since_tag="+$(git rev-list --count HEAD).g$version" version=0.0.0
fi

if [[ ! $version =~ ^v?([0-9]+\.[0-9]+\.[0-9]+)(-([0-9A-Za-z.]+))?$ ]]; then
	echo "\"$1\" is not a version; give one, as in: make dist VERSION=v1.2.3" >&2
	exit 2
fi
echo "${BASH_REMATCH[1]}${BASH_REMATCH[3]:+~${BASH_REMATCH[3]}}$since_tag$dirty"
