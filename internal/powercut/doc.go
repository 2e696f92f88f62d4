// Package powercut lets a test cut the power under an unmodified program. It needs Linux 5.9, and
// no privileges.
//
// The program runs under a seccomp filter that hands each fsync and fdatasync to the test, where a
// Disk notes what the call made durable: a file's content, or a directory's entries. A cut kills
// the program and rewrites the watched folder from those notes.
//
// Nothing else counts as durable: not O_SYNC, sync, syncfs or msync. Files come back from a cut with
// new inode numbers and times, and hard links as copies.
package powercut
