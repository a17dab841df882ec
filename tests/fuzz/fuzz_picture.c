/* JPEG and PNG files. A picture must be the same each time, which pixels left unwritten are not. */
#include <string.h>

#include "fuzz.h"
#include "pipeline/image/image.h"

int fuzz_picture(const uint8_t *bytes, size_t size)
{
    const uint8_t white[] = {255, 255, 255};
    const heft_decoding how = {
        .channels = 3, .orient = true, .max_pixels = 1 << 14, .background = white};
    heft_error error;
    heft_image first, second;
    if (!succeeded(heft_image_decode(bytes, size, &how, &first, &error), &error))
        return 0;
    require_ok(heft_image_decode(bytes, size, &how, &second, &error), &error);
    const heft_array pixels = heft_image_array(&first);
    require(first.width == second.width && first.height == second.height &&
                memcmp(first.pixels, second.pixels, heft_array_bytes(&pixels)) == 0,
            "decoding again gives the same picture");
    heft_image_release(&first);
    heft_image_release(&second);
    return 0;
}
