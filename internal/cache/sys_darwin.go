package cache

import "errors"

// Scans and cleans run only on Linux. These functions exist so that the CLI builds for macOS.

func checkKernel(int) error             { return errors.ErrUnsupported }
func openDir(int, string) (int, error)  { return -1, errors.ErrUnsupported }
func statAt(int, string) (info, error)  { return info{}, errors.ErrUnsupported }
func readDir(int, int) ([]child, error) { return nil, errors.ErrUnsupported }
