// Package console tests the real binary's web console in headless Chromium, which must be on PATH. The tests have
// the build tag interop; run them with `make interop`. CONSOLE_SHOTS names a folder for a picture of each page.
package console
