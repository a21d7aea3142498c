#pragma once

#include "ops/windows.h"

// Sums of products of 8-bit integers, in the forms that CPUs compute fastest. All are exact.
namespace ingot {

// Moves int8 up by 128 to uint8, or back. Byte dot products take unsigned activations, so layers hand these
// on: an int8 tensor that was made from uint8 gives up its source.
Value with_signedness(Value bytes, DType dtype);
// x - zero as int32, for any integers x.
Value less_zero_point(Value x, Value zero);
// x + shift for int32, with one addition where x is itself a sum with a constant.
Value shifted_integers(Value x, Value shift);

// Pads the last axis with zeros to a multiple of four, which is how many bytes a dot product takes.
Value in_fours(Value x);

// Convolves uint8 [batch, places.., channels] with int8 [outputs, taps.., channels]. `fill` lies outside x.
Value byte_convolution(Value x, Value weights, Windows windows, Value fill);

// A convolution of int32 numbers within [-255, 255].
Value convolution_of_differences(Value x, const Filter& filter, const Windows& windows);

}  // namespace ingot
