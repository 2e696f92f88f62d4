// Package stored shows and tends what a pipeline keeps in its data directory: WAL channels and dead
// letters. Nothing here needs the directory's lock.
package stored
