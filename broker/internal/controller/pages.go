package controller

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"math"
)

// bbolt's file format, version 2.
const (
	pageHeaderBytes   = 16
	elementBytes      = 16
	bucketHeaderBytes = 16
	minPageBytes      = 1 << 10
	maxPageBytes      = 64 << 10

	branchPage   = 0x01
	leafPage     = 0x02
	freelistPage = 0x10
	bucketLeaf   = 0x01
)

type boltMeta struct {
	Magic, Version, PageBytes, Flags      uint32
	Root, Sequence, Freelist, Pages, Txid uint64
	Checksum                              uint64
}

// pageChecker looks at what bbolt takes on trust. Only its meta pages have checksums, and it meets other
// damage in the middle of a write, with a panic or a fault. Its own Check does the same.
type pageChecker struct {
	boltMeta
	file []byte
	used map[uint64]bool
}

// checkPages leaves a file without a whole meta page for bbolt to refuse.
func checkPages(file []byte) error {
	c := pageChecker{file: file, used: map[uint64]bool{0: true, 1: true}}
	c.adoptMeta(0)
	for at := minPageBytes; at <= maxPageBytes; at *= 2 {
		c.adoptMeta(at)
	}
	if c.PageBytes == 0 {
		return nil
	}
	if err := c.checkFreelist(); err != nil {
		return err
	}
	return c.checkTree(c.Root, new([]byte))
}

func (c *pageChecker) adoptMeta(at int) {
	var m boltMeta
	data := c.file[min(at+pageHeaderBytes, len(c.file)):]
	n, err := binary.Decode(data, binary.NativeEndian, &m)
	if err != nil || at > 0 && at != int(m.PageBytes) {
		return
	}
	sum := fnv.New64a()
	if _, _ = sum.Write(data[:n-sum.Size()]); sum.Sum64() == m.Checksum && (c.PageBytes == 0 || m.Txid > c.Txid) {
		c.boltMeta = m
	}
}

// claim makes sure that no page has two uses, which also ends every cycle.
func (c *pageChecker) claim(id uint64) error {
	if id >= c.Pages || c.used[id] {
		return fmt.Errorf("page %d is used twice, or does not exist", id)
	}
	c.used[id] = true
	return nil
}

// page returns a page with those that it overflows into.
func (c *pageChecker) page(id uint64) ([]byte, error) {
	size := uint64(c.PageBytes)
	stored := uint64(len(c.file)) / size
	if id >= stored || binary.NativeEndian.Uint64(c.file[id*size:]) != id {
		return nil, fmt.Errorf("page %d is missing", id)
	}
	end := id + 1 + uint64(binary.NativeEndian.Uint32(c.file[id*size+12:]))
	if end > stored {
		return nil, fmt.Errorf("page %d is cut short", id)
	}
	for part := id; part < end; part++ {
		if err := c.claim(part); err != nil {
			return nil, err
		}
	}
	return c.file[id*size : end*size], nil
}

func kindAndCount(page []byte) (kind uint16, count uint64) {
	return binary.NativeEndian.Uint16(page[8:]), uint64(binary.NativeEndian.Uint16(page[10:]))
}

func (c *pageChecker) checkFreelist() error {
	page, err := c.page(c.Freelist)
	if err != nil {
		return err
	}
	kind, count := kindAndCount(page)
	ids := page[pageHeaderBytes:]
	if count == math.MaxUint16 {
		count, ids = binary.NativeEndian.Uint64(ids), ids[8:]
	}
	if kind != freelistPage || count > uint64(len(ids)/8) {
		return errors.New("the list of free pages is malformed")
	}
	for i := 0; i < int(count) && err == nil; i++ {
		err = c.claim(binary.NativeEndian.Uint64(ids[8*i:]))
	}
	return err
}

// checkTree takes the bucket's last key so far, and moves it on.
func (c *pageChecker) checkTree(id uint64, last *[]byte) error {
	page, err := c.page(id)
	if err != nil {
		return err
	}
	return c.checkNode(page, last)
}

var errMalformedPage = errors.New("a page is malformed")

func (c *pageChecker) checkNode(page []byte, last *[]byte) (err error) {
	kind, count := kindAndCount(page)
	if kind != leafPage && (kind != branchPage || count == 0) || pageHeaderBytes+count*elementBytes > uint64(len(page)) {
		return errMalformedPage
	}
	next := pageHeaderBytes + count*elementBytes // keys and values follow the elements without a gap
	for at := uint64(pageHeaderBytes); count > 0 && err == nil; at, count = at+elementBytes, count-1 {
		field := func(i uint64) uint64 { return uint64(binary.NativeEndian.Uint32(page[at+4*i:])) }
		flags, start, keyBytes, valueBytes := field(0), at+field(1), field(2), field(3)
		if kind == branchPage {
			flags, start, keyBytes, valueBytes = 0, at+field(0), field(1), 0
		}
		end := start + keyBytes + valueBytes
		if start != next || end > uint64(len(page)) || bytes.Compare(page[start:start+keyBytes], *last) <= 0 {
			return errMalformedPage
		}
		if next = end; kind == branchPage {
			err = c.checkTree(binary.NativeEndian.Uint64(page[at+8:]), last)
		} else if *last = page[start : start+keyBytes]; flags&bucketLeaf != 0 {
			err = c.checkBucket(page[start+keyBytes : end])
		}
	}
	return err
}

func (c *pageChecker) checkBucket(value []byte) error {
	if len(value) < bucketHeaderBytes {
		return errMalformedPage
	}
	if root := binary.NativeEndian.Uint64(value); root != 0 {
		return c.checkTree(root, new([]byte))
	}
	inline := value[bucketHeaderBytes:]
	if len(inline) < pageHeaderBytes || binary.NativeEndian.Uint64(inline) != 0 {
		return errMalformedPage
	}
	return c.checkNode(inline, new([]byte))
}
