// Package flume runs Apache Flume and the pipeline that is imported from its configuration on the same input, and
// compares what they deliver. Its tests have the build tag interop, and need a JDK and Maven.
package flume
