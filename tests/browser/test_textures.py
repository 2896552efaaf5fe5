"""Textures have the sizes that the specifications of WebGL and WebGPU give."""

import pytest

SIDE = 256
TEXELS = SIDE * SIDE
LEVELS = [SIDE >> level for level in range(9)]
BLOCKS = sum(max(1, side // 4) ** 2 for side in LEVELS)
DXT5 = "gl.getExtension('WEBGL_compressed_texture_s3tc').COMPRESSED_RGBA_S3TC_DXT5_EXT"
WEBGL = {
    # As Emscripten calls it: the data is a part of the whole heap.
    f"const heap = new Uint8Array(2 ** 24); for (let level = 0, side = 256; side; level++, side >>= 1) "
    f"gl.compressedTexImage2D(flat, level, {DXT5}, side, side, 0, heap, 8, Math.ceil(side / 4) ** 2 * 16)": 16 * BLOCKS,
    f"gl.texStorage2D(flat, 9, {DXT5}, 256, 256)": 16 * BLOCKS,
    f"gl.compressedTexImage3D(layers, 0, {DXT5}, 256, 256, 3, 0, new Uint8Array(3 * 65536))": 3 * TEXELS,
    "gl.texImage2D(flat, 0, gl.RGB565, 256, 256, 0, gl.RGB, gl.UNSIGNED_SHORT_5_6_5, null)": 2 * TEXELS,
    "gl.texImage2D(flat, 0, gl.RGBA, 256, 256, 0, gl.RGBA, gl.UNSIGNED_SHORT_4_4_4_4, null)": 2 * TEXELS,
    "gl.texImage2D(flat, 0, gl.LUMINANCE_ALPHA, 256, 256, 0, gl.LUMINANCE_ALPHA, gl.UNSIGNED_BYTE, null)": 2 * TEXELS,
    "gl.texStorage2D(flat, 1, gl.DEPTH_COMPONENT16, 256, 256)": 2 * TEXELS,
    "gl.texStorage2D(flat, 1, gl.RGBA16F, 256, 256)": 8 * TEXELS,
    "gl.texImage2D(flat, 0, gl.RGBA, 256, 256, 0, gl.RGBA, gl.UNSIGNED_BYTE, null); gl.generateMipmap(flat); "
    "gl.generateMipmap(flat)": 4 * sum(side**2 for side in LEVELS),
    "gl.texStorage3D(solid, 2, gl.R8, 16, 16, 16)": 16**3 + 8**3,
}
WEBGPU = {
    "bc1-rgba-unorm": TEXELS // 2,
    "bc7-rgba-unorm": TEXELS,
    "etc2-rgb8a1unorm": TEXELS // 2,
    "etc2-rgba8unorm": TEXELS,
    "eac-rg11unorm": TEXELS,
    "astc-8x8-unorm": TEXELS // 4,
    "depth16unorm": 2 * TEXELS,
    "rgb10a2unorm": 4 * TEXELS,
}


@pytest.fixture
def gained(page, memory, steps_site):
    page.goto(steps_site)

    def run(meter, script):
        before = memory.sample().get(meter, 0)
        page.evaluate(f"async () => {{ window.kept ??= []; {script} }}")
        return memory.sample()[meter] - before

    return run


def test_webgl(gained):
    start = """const gl = (window.context ??= new OffscreenCanvas(1, 1).getContext("webgl2"));
        const [flat, layers, solid] = [gl.TEXTURE_2D, gl.TEXTURE_2D_ARRAY, gl.TEXTURE_3D];
        for (const target of [flat, layers, solid]) gl.bindTexture(target, kept[kept.push(gl.createTexture()) - 1]);"""
    end = "; if (gl.getError()) throw new Error('WebGL refused it');"
    assert {call: gained("webgl_textures", start + call + end) for call in WEBGL} == WEBGL


def test_webgpu(gained):
    script = """const adapter = await navigator.gpu.requestAdapter();
        const requiredFeatures = ["bc", "etc2", "astc"].map((name) => `texture-compression-${name}`);
        window.device ??= await adapter.requestDevice({ requiredFeatures });
        const usage = GPUTextureUsage.TEXTURE_BINDING;
        kept.push(device.createTexture({ size: [256, 256], format: "FORMAT", usage }));"""
    assert {name: gained("gpu_textures", script.replace("FORMAT", name)) for name in WEBGPU} == WEBGPU
