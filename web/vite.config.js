import { defineConfig } from "vite";

// The build is committed, so its files keep their names from one build to the next.
export default defineConfig({
  base: "./",
  build: {
    outDir: "../services/pathwood_services/gateway/static",
    emptyOutDir: true,
    target: ["chrome123", "firefox128", "safari17.5"],
    // The content security policy allows no data: URLs.
    assetsInlineLimit: 0,
    modulePreload: false,
    license: { fileName: "licenses.txt" },
    rolldownOptions: {
      output: {
        entryFileNames: "page.js",
        chunkFileNames: "[name].js",
        assetFileNames: "page[extname]",
      },
    },
  },
});
