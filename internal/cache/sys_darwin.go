package cache

import "errors"

// Executors run only on Linux. These let the CLI build for macOS.

func checkKernel(int) error            { return errors.ErrUnsupported }
func openDir(int, string) (int, error) { return -1, errors.ErrUnsupported }
func statAt(int, string) (info, error) { return info{}, errors.ErrUnsupported }
func readDir(int) ([]child, error)     { return nil, errors.ErrUnsupported }
