"""The limits and exit statuses of image_process, which a web process needs without loading Pillow."""

UNREADABLE, OUT_OF_MEMORY, TOO_MANY_PAGES, LOCKED, BLANK = 10, 11, 12, 13, 14
TOO_MANY_PIXELS = 20  # plus the kind's position in MOST_MEGAPIXELS
# What each decoder can hold within the memory limit. A plain JPEG is scaled down while it is decoded.
MOST_MEGAPIXELS = {"JPEG": 201, "progressive JPEG": 25, "HEIC": 51, "WebP": 12.6, "PNG": 36, "TIFF": 36, "BMP": 36}
MOST_PAGES = 3
