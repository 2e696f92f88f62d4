// Package archive holds the tests that post lines to the real agent, and fail the disk under its file sink.
package archive
